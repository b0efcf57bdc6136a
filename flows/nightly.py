"""The nightly flow: ingest, retrain what changed, gate, forecast, score, report."""

import logging
import os
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

from flows.cluster import Cluster, Workers
from flows.orchestration import flow, prefect_server, step
from flows.problems import problem_of
from flows.project import Dataset, Job, Project, read_project
from flows.steps.arguments import Day, File, optional_day
from flows.steps.ingest import ingest
from flows.steps.look import describe_version
from flows.steps.report import report
from flows.steps.train import already_done, carry_out, plan
from flows.steps.use import forecast
from storage.errors import InputError, describe, unknown
from storage.files import write_changed
from storage.names import parse_reference
from storage.store import Location, Store
from storage.writers import as_csv

log = logging.getLogger("vigil")


class NightFailed(Exception):
    """Marks the flow run as failed, once everything that could be done has been."""

    def __init__(self, summary: dict[str, Any]) -> None:
        super().__init__(" ".join(summary["failed"]))
        self.summary = summary


def nightly(
    config: File = "vigil.toml", *, as_of: Day | None = None, store: Location = None
) -> dict[str, Any]:
    """Run a project's night. A source or job that fails is named in the result's `failed`, and the rest go on."""
    day = optional_day(as_of, "--as-of")
    home = _checked_store(read_project(config), store)
    with prefect_server():
        try:
            return night(str(Path(config).expanduser().resolve()), day, str(home.root))
        except NightFailed as failure:
            return failure.summary


@flow(name="vigil-nightly", persist_result=False)
def night(config: str = "vigil.toml", as_of: date | None = None, store: str | None = None) -> dict[str, Any]:
    project = read_project(config)
    root = _checked_store(project, store).root
    failed: list[str] = []

    def attempt(title: str, work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
        """Run `work` as a task. Prefect is not given its arguments, which it would copy and record."""
        try:
            result = step(lambda: work(*arguments)).with_options(name=title)()
        except Exception as error:
            result = {"failed": [describe(error)]}
        for message in result.pop("failed", []):
            failed.append(f"{title}: {message}")
            log.error(failed[-1])
        return result

    datasets = [attempt(f"ingest {name}", _ingest, root, name, one) for name, one in project.datasets.items()]
    jobs = []
    with Cluster() as workers:
        for name, job in project.jobs.items():
            trained = attempt(f"train {name}", _train, root, name, job, as_of, workers)
            if Store(root).champion(name):
                served = attempt(f"serve {name}", _serve, root, name, trained.get("version"), as_of)
                jobs.append({"job": name, "trained": False, **trained, **served})
    summary = {"store": str(root), "datasets": list(filter(None, datasets)), "jobs": jobs, "failed": failed}
    if failed:
        raise NightFailed(summary)
    return summary


def _checked_store(project: Project, location: Location) -> Store:
    store = Store(location or os.environ.get("VIGIL_STORE") or project.store)
    known = {*project.datasets, *store.catalog.names("dataset")}
    for name, job in project.jobs.items():
        if (dataset := parse_reference(job.dataset)[0]) not in known:
            raise unknown(f"jobs.{name} dataset", dataset, known)
    return store


def _ingest(root: Path, name: str, dataset: Dataset) -> dict[str, Any]:
    log.info("Reading %s", name)
    options = {key: str(value) for key, value in dataset.options.items()}
    return ingest(name, *dataset.sources, append=dataset.append, split=dataset.split, store=root, **options)


def _train(root: Path, name: str, job: Job, as_of: date | None, workers: Workers) -> dict[str, Any]:
    store = Store(root)
    if not store.catalog.latest("dataset", parse_reference(job.dataset)[0]):
        raise InputError(f"Its dataset, {job.dataset}, has not been ingested.")
    task = plan(store, job=name, as_of=as_of, **vars(job))
    if done := already_done(task):
        log.info("%s: nothing is new since %s", name, done)
    return {**describe_version(store, done or carry_out(task, workers)), "trained": not done}


def _serve(root: Path, name: str, latest: int | None, as_of: date | None) -> dict[str, Any]:
    """The champion's forecasts, and the reports that score the earlier ones."""
    store = Store(root)
    champion = store.version(name)
    served: dict[str, Any] = {"serving": champion.number}
    if problem_of(champion.kind).use == "forecast":
        rows = forecast(name, as_of=as_of, store=root)
        served["as_of"] = str(rows["as_of"].max().date())
        path = store.reports / name / f"forecast-{served['as_of']}.csv"
        write_changed(path, as_csv(rows).encode())
        served["forecast"] = str(path)
        served["forecast_notes"] = rows.attrs["notes"]
    if latest and latest != champion.number:
        report(f"{name}@{latest}", store=root)
    return served | report(name, store=root)
