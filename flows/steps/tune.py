"""A genetic search over a job's settings, judged on validation rows."""

import logging
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from flows.cluster import Cluster, Workers
from flows.problems import problem_of
from flows.problems.settings import Model
from flows.problems.task import Task
from flows.steps.train import plan
from flows.steps.train import train as train_version
from flows.steps.workers import check_workers
from storage.blobs import Arrays, pack, unpack
from storage.errors import InputError, describe
from storage.plain import plain
from storage.rows import pieces_at
from storage.store import Location, Store

log = logging.getLogger("vigil")
POPULATION, MOST_TRIALS = 6, 10_000
NEURAL = {"learning_rate": "{0}:{1}:log", "weight_decay": "0.001:0.5:log"}


@dataclass(frozen=True)
class Trial:
    """Its score is kept in the cache, so a search that is run again repeats no finished trial."""

    task: Task

    @property
    def key(self) -> list[Any]:
        return [self.task.key(self.task.rows.key), str(self.task.as_of), self.task.code]

    def run(self, workers: Workers, device: str) -> None:
        def fit() -> Arrays:
            task = replace(self.task, workers=workers, device=device, checkpoints=False)
            try:
                scores = problem_of(task.dataset.kind).train(task).scores
            except FloatingPointError as error:
                log.warning(describe(error))
                scores = []
            own = (one.values for one in scores if (one.role, one.split) == ("model", "valid"))
            return {"scores": pack(plain(next(own, {})))}

        self.task.store.cache.fetch("trials", self.key, fit)

    def scores(self) -> dict[str, float] | None:
        kept = self.task.store.cache.get("trials", self.key)
        return None if kept is None else unpack(kept["scores"])


def tune(
    job: str,
    *,
    trials: int = 24,
    fraction: float = 0.25,
    search: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    train: bool = False,
    seed: int = 0,
    device: str = "auto",
    cluster: str | None = None,
    store: Location = None,
) -> dict[str, Any]:
    """Search for better settings of `JOB` or `JOB@N`, with Optuna's genetic sampler.

    Each trial learns from a `fraction` of the training rows. The first has the job's own settings.
    `search` gives each setting's `LOW:HIGH`, `LOW:HIGH:log` or `A,B,C`, and `settings` changes
    others for the trials alone. `train` then makes a version with the best.
    """
    import optuna

    if not (2 <= trials <= MOST_TRIALS and 0 < fraction <= 1):
        raise InputError(
            f"Got --trials {trials}, --fraction {fraction:g}. Choose from 2 to {MOST_TRIALS:,} trials, "
            "and a fraction above 0, up to 1."
        )
    home = Store(store)
    version = home.version(job)
    problem = problem_of(version.kind)
    asked = {"job": version.name, "model": version.model, "test_from": version.test_from, "device": device}
    whole = plan(home, version.dataset, **asked, settings=version.settings, seed=seed)
    space = _space(whole.model, version.settings, search)
    shortened = {"refit": False, "epochs": len(version.details["curve"]) or None}
    base = {**version.settings, **{name: one for name, one in shortened.items() if name in version.settings}}
    base = asdict(whole.model.configure({**base, **(settings or {})}))
    rows = whole.rows.addressed()
    sample = rows[problem.sample(rows.reset_index(drop=True), fraction, seed)]
    if "split" in sample and not (sample["split"] == "valid").any():
        raise InputError(f"{whole.dataset} has no validation rows, so nothing can judge a trial.")
    part = (
        whole
        if len(sample) == len(rows)
        else replace(whole, dataset=replace(whole.dataset, pieces=pieces_at(sample.index)))
    )
    problem.check(part)
    metric = whole.gate.metric or problem.gate_metrics[0]
    sign = 1 if problem.higher_is_better else -1

    def trial_of(chosen: Mapping[str, Any]) -> Trial | None:
        try:
            return Trial(replace(part, settings=whole.model.configure({**base, **chosen})))
        except InputError as error:  # values that are fine alone may clash
            log.warning("Skipped a trial. %s", error)
            return None

    def carry_out(choices: list[dict[str, Any]]) -> list[float | None]:
        planned = list(map(trial_of, choices))
        wanted = {str(one.key): one.run for one in planned if one and one.scores() is None}
        for _ in workers.fit_all(list(wanted.values()), part.device if part.neural else "cpu", "Trials"):
            ran.append(1)
        return [((one and one.scores()) or {}).get(metric) for one in planned]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.NSGAIISampler(population_size=POPULATION, seed=seed), direction="maximize"
    )
    tried: list[dict[str, Any]] = []
    ran: list[int] = []
    with Cluster(cluster) as workers:
        check_workers(workers, part)
        while len(tried) < trials:  # a generation at a time, so that the sampler's draws repeat on resuming
            own = [] if tried else [{name: base[name] for name in space}]
            children = [study.ask(space) for _ in range(min(POPULATION, trials - len(tried) - len(own)))]
            choices = own + [
                {name: _tidy(value) for name, value in child.params.items()} for child in children
            ]
            values = carry_out(choices)
            for child, value in zip(children, values[len(own) :], strict=True):
                study.tell(child, -math.inf if value is None else sign * value)
            for chosen, value in zip(choices, values, strict=True):
                tried.append({"trial": len(tried) + 1, "value": value, "settings": chosen})
            log.info("%s: %d of %d trials", version.name, len(tried), trials)
    if not (scored := [one for one in tried if one["value"] is not None]):
        raise FloatingPointError(f"No trial gave a {metric}. Narrow the search, or raise --fraction.")
    best = max(scored, key=lambda one: sign * one["value"])
    result = {
        "job": version.name,
        "version": version.number,
        "metric": metric,
        "higher_is_better": problem.higher_is_better,
        "rows": len(sample),
        "ran": len(ran),
        "trials": tried,
        "best": best,
        "trained": None,
    }
    if train:
        chosen = {**version.settings, **best["settings"]}
        result["trained"] = train_version(
            version.dataset, **asked, settings=chosen, seed=version.seed, cluster=cluster, store=home.root
        )
    return plain(result)


def _tidy(value: Any) -> Any:
    return float(f"{value:.3g}") if isinstance(value, float) else value


def _space(model: Model, settings: Mapping[str, Any], given: Mapping[str, str] | None) -> dict[str, Any]:
    """Optuna's distribution for each setting. Every end and choice is checked first."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    rate = settings.get("learning_rate")
    usual = model.search or {
        name: one.format(rate / 5, min(5 * rate, 1)) for name, one in NEURAL.items() if rate
    }
    if not (given or usual):
        raise InputError(f"{model.name} has no settings that are worth a search. Name some with --search.")
    space: dict[str, Any] = {}
    for typed, written in (given or usual).items():
        name, parts = typed.strip().lower().replace("-", "_"), str(written).split(":")
        texts = parts[:2] if len(parts) > 1 else parts[0].split(",")
        ends = [getattr(model.configure({**settings, name: text.strip()}), name, None) for text in texts]
        if (
            name not in {one.name for one in fields(model.settings)}
            or len(set(ends)) < 2
            or parts[2:] not in ([], ["log"])
        ):
            raise InputError(f"--search {name}={written}: write a setting's LOW:HIGH, LOW:HIGH:log or A,B,C.")
        if len(parts) == 1:
            space[name] = CategoricalDistribution(ends)
            continue
        try:
            kind = {int: IntDistribution, float: FloatDistribution}[type(ends[0])]
            space[name] = kind(*ends, log=bool(parts[2:]))
        except (KeyError, ValueError):
            raise InputError(
                f"--search {name}={written}: a range needs two numbers, the lower first, and above 0 for log."
            ) from None
    return space
