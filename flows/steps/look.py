"""What a store holds. These answer at once, so nothing here imports pandas or torch."""

from collections.abc import Sequence
from typing import Any

from flows.problems import KINDS, headline_of, models_of
from storage.errors import InputError, unknown
from storage.names import parse_reference
from storage.plain import plain
from storage.records import DatasetVersion, ModelVersion, Score, Verdict
from storage.store import Location, Store


def list_datasets(*, store: Location = None) -> list[dict[str, Any]]:
    home = Store(store)
    latest = [home.catalog.entries("dataset", name)[-1] for name in home.catalog.names("dataset")]
    return [_dataset_line(dataset) for dataset in home.records(DatasetVersion, latest)]


def list_jobs(*, store: Location = None) -> list[dict[str, Any]]:
    """Each job, as its champion has it."""
    home = Store(store)
    champions = home.champions()
    scores = home.scores(champions)
    return [
        {
            "name": champion.name,
            "kind": champion.kind,
            "model": champion.model,
            "dataset": champion.dataset,
            "champion": champion.number,
            "versions": len(home.catalog.entries("version", champion.name)),
            "time": plain(champion.time),
            **describe_scores(champion.kind, scores[champion.run]),
        }
        for champion in champions
    ]


def list_models() -> list[dict[str, Any]]:
    return [
        {
            "name": model.name,
            "kind": kind,
            "default": not place,
            "summary": model.summary,
            "settings": model.defaults(),
            "presets": model.presets,
        }
        for kind in KINDS
        for place, model in enumerate(models_of(kind).values())
    ]


def show(name: str, *, dataset: bool = False, store: Location = None) -> dict[str, Any]:
    """A version of a job or of a dataset, with its history. `dataset` chooses where both have the name."""
    home, bare = Store(store), parse_reference(name)[0]
    jobs, datasets = home.catalog.names("version"), home.catalog.names("dataset")
    if bare not in jobs + datasets:
        raise InputError(f"{unknown('job or dataset', bare, {*jobs, *datasets})} The store is {home.root}.")
    if bare in jobs and not dataset:
        return {
            "name": bare,
            **describe_version(home, home.version(name)),
            "history": job_history(home, bare),
        }
    found = home.dataset(name)
    history = home.records(DatasetVersion, home.catalog.entries("dataset", bare))
    return {
        **_dataset_line(found),
        "dataset": bare,
        "columns": found.columns,
        "options": found.options,
        "summary": found.summary,
        "notes": found.notes,
        "history": [_dataset_line(one) for one in history],
    }


def describe_version(store: Store, version: ModelVersion) -> dict[str, Any]:
    gated = next(
        one for one in store.catalog.entries("verdict", version.name) if one.number == version.number
    )
    [verdict] = store.records(Verdict, [gated])
    champion = store.catalog.entries("champion", version.name)[-1]
    own = (
        "kind model dataset dataset_version cutoff test_from parameters seconds seed code settings time notes"
    )
    return plain(
        {
            "job": version.name,
            "version": version.number,
            **{name: getattr(version, name) for name in own.split()},
            "champion": champion.number == version.number,
            **describe_scores(version.kind, store.scores([version])[version.run]),
            "verdict": _verdict(verdict),
            "warm_start": version.details["warm_start"],
            "extension": version.details.get("extension"),
        }
    )


def job_history(store: Store, job: str) -> list[dict[str, Any]]:
    """Every verdict on a job's versions, oldest first."""
    return [plain({"version": one.number, "time": one.time, **_verdict(one)}) for one in store.verdicts(job)]


def _verdict(verdict: Verdict) -> dict[str, Any]:
    shared = ("event", "name", "number", "run", "key", "time")
    return {name: value for name, value in vars(verdict).items() if name not in shared}


def describe_scores(kind: str, scores: Sequence[Score]) -> dict[str, Any]:
    """The model's scores on both splits, and its parts' and baselines' on the test rows if there are any."""
    own = {score.split: score.values for score in scores if score.role == "model"}
    split = next((name for name in ("test", "valid") if name in own), None)
    others = {
        f"{role}s": {
            score.scorer: score.values for score in scores if (score.role, score.split) == (role, split)
        }
        for role in ("baseline", "part")
    }
    metric = headline_of(kind) if split else None
    metrics = {"valid": own.get("valid"), "test": own.get("test"), **own}
    return {"metrics": metrics, "scored_on": split, "metric": metric, **others}


def _dataset_line(dataset: DatasetVersion) -> dict[str, Any]:
    line = {"name": dataset.name, "version": dataset.number, "kind": dataset.kind, "rows": dataset.rows}
    return plain({**line, "time": dataset.time})
