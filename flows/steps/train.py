"""Train, score beside the baselines, gate and store."""

import hashlib
import logging
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from flows.cluster import Cluster, Workers
from flows.problems import model_of, problem_of
from flows.problems.base import Outcome, Task, last_day
from flows.steps.arguments import Day, optional_day
from flows.steps.gate import judge
from flows.steps.look import describe_version
from flows.steps.report import report
from storage.errors import InputError
from storage.names import check_name
from storage.plain import plain
from storage.records import Entry, ModelVersion
from storage.rows import Fingerprints
from storage.store import Location, Store

log = logging.getLogger("vigil")
PACKAGES = ("flows", "graphs", "sequence", "storage")


def train(
    dataset: str,
    *,
    model: str | None = None,
    job: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    test_from: Day | None = None,
    as_of: Day | None = None,
    store: Location = None,
) -> dict[str, Any]:
    """Make a new version of a job from `DATASET` or `DATASET@N`, and write its report."""
    home = Store(store)
    task = plan(
        home,
        dataset,
        model=model,
        job=job,
        settings=settings,
        seed=seed,
        device=device,
        test_from=test_from,
        as_of=as_of,
    )
    with Cluster() as workers:
        version = carry_out(task, workers)
    return {**describe_version(home, version), **report(str(version), store=home.root)}


def plan(
    store: Store,
    dataset: str,
    *,
    model: str | None,
    job: str | None,
    settings: Mapping[str, Any] | None,
    seed: int,
    device: str,
    test_from: Day | None,
    as_of: Day | None,
) -> Task:
    """Check a request, before any long work."""
    data = store.dataset(dataset)
    chosen = model_of(data.kind, model)
    job = check_name(f"{data.name}-{chosen.name}" if job is None else job, "job")
    if (champion := store.champion(job)) and champion.kind != data.kind:
        raise InputError(f"{job} is a {champion.kind} job, and {data} holds {data.kind}. Name another --job.")
    if not 0 <= seed < 2**32:
        raise InputError(f"Got the seed {seed}. Choose from 0 to {2**32 - 1}.")
    task = Task(
        store=store,
        job=job,
        dataset=data,
        model=chosen,
        settings=chosen.configure(settings or {}),
        seed=seed,
        device=device.lower(),
        as_of=optional_day(as_of, "--as-of"),
        test_from=optional_day(test_from, "--test-from"),
        features=store.cache,
    )
    task.check_device()
    return task


def already_done(task: Task) -> ModelVersion | None:
    """The job's last version with this cutoff, if it had the same rows, model, settings and seed."""
    rows = task.rows.read()
    cutoff = last_day(rows)
    last = next((one for one in reversed(task.store.versions(task.job)) if one.cutoff == cutoff), None)
    return last if last and last.key == task.key(Fingerprints(rows).until(None)) else None


def carry_out(task: Task, workers: Workers) -> ModelVersion:
    started = time.perf_counter()
    outcome = problem_of(task.dataset.kind).train(replace(task, workers=workers))
    version = ModelVersion(
        name=task.job,
        number=0,
        key=task.key(Fingerprints(task.rows.read()).until(None)),
        kind=task.dataset.kind,
        model=task.model.name,
        dataset=task.dataset.name,
        dataset_version=task.dataset.number,
        cutoff=outcome.cutoff,
        test_from=task.test_from,
        settings=asdict(task.settings),
        seed=task.seed,
        code=code_version(),
        blobs={role: task.store.blobs.put(arrays) for role, arrays in outcome.blobs.items()},
        parameters=outcome.parameters,
        seconds=round(time.perf_counter() - started, 1),
        details=plain(outcome.details),
        notes=outcome.notes,
    )
    task.store.write_scores(version.run, outcome.scores)
    if outcome.predictions is not None:
        task.store.table("predictions").append(outcome.predictions.assign(run=version.run).to_dict("records"))
    return _enter(task.store, version, outcome)


def _enter(store: Store, version: ModelVersion, outcome: Outcome) -> ModelVersion:
    """Number the version, and record its verdict and any change of champion, in one commit."""
    store.write_record(version)
    while True:
        store.catalog.refresh()
        number = store.catalog.next_number("version", version.name)
        version = replace(version, number=number, time=datetime.now(UTC))
        verdict = judge(version, store.champion(version.name), outcome.compare)
        crowned = [Entry(event="champion", name=version.name, number=number, run=verdict.run)] * verdict.won
        store.write_record(verdict)
        if store.catalog.commit([version, verdict, *crowned]):
            log.info(
                "%s %s. %s", version, "is the champion" if verdict.won else "was not promoted", verdict.reason
            )
            return version


@cache
def code_version() -> str:
    """The release, and a digest of the source that tells apart the commits between releases."""
    digest = hashlib.sha256()
    for package in PACKAGES:
        for path in sorted(Path(getattr(find_spec(package), "origin", "")).parent.rglob("*.py")):
            digest.update(path.read_bytes())
    return f"{metadata.version('vigil')}+{digest.hexdigest()[:12]}"
