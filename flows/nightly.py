"""The nightly flow: ingest, retrain what changed, gate, forecast, score, report."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from flows.cluster import Cluster, Workers
from flows.notices import post_summary, publish_scores
from flows.orchestration import as_task, flow, logging_to_prefect, prefect_server
from flows.problems import problem_of
from flows.project import Project, read_project, store_of
from flows.steps import serve, upkeep
from flows.steps.arguments import Day, File, optional_day
from flows.steps.ingest import ingest
from flows.steps.look import describe_version
from flows.steps.report import write_report
from flows.steps.site import note_faults, write_site
from flows.steps.train import carry_out, plan
from storage.errors import InputError, describe
from storage.names import parse_reference
from storage.store import Location, Store

log = logging.getLogger("vigil")
Result = dict[str, Any]


class NightFailed(Exception):
    """Marks the flow run as failed, once everything that could be done has been."""

    def __init__(self, summary: Result) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        return " ".join(self.summary["failed"])


def nightly(
    config: File = "vigil.toml",
    *,
    as_of: Day | None = None,
    cluster: str | None = None,
    store: Location = None,
) -> Result:
    """Run a project's night. A source or job that fails is named under `failed`, and the rest go on."""
    day, project = optional_day(as_of, "--as-of"), read_project(config)
    home, workers = store_of(project, store), Cluster(cluster or project.cluster)
    with prefect_server():
        try:
            return night(str(Path(config).expanduser().resolve()), day, str(home.root), workers.address)
        except NightFailed as failure:
            return failure.summary


@flow(name="vigil-nightly", persist_result=False)
def night(
    config: str = "vigil.toml",
    as_of: date | None = None,
    store: str | None = None,
    cluster: str | None = None,
    scheduled: bool = False,
) -> Result:
    """A `scheduled` night is for today, in the project's time zone, and first makes up for missed ones."""
    project = read_project(config)
    home, missed = store_of(project, store), []
    if scheduled and project.schedule:
        as_of, missed = as_of or project.schedule.today(), project.schedule.past_days()
    with logging_to_prefect(terminal=scheduled):
        with home.lock("night"):
            summary = _Night(project, str(home.root), as_of, cluster or project.cluster, missed).run()
        publish_scores(summary)
        post_summary(project, summary)
    if summary["failed"]:
        raise NightFailed(summary)
    return summary


@dataclass
class _Night:
    project: Project
    root: str
    as_of: date | None
    cluster: str | None
    past_nights: Sequence[date]
    failed: list[str] = field(default_factory=list)

    def run(self) -> Result:
        datasets = [self._attempt("ingest", name, self._ingest) for name in self.project.datasets]
        # Forecasts are wanted first, and side by side, so that none waits for another job's fit.
        forecasters = [name for name in self.project.jobs if self._forecasts(name)]
        others = [name for name in self.project.jobs if name not in forecasters]
        with Cluster(self.cluster) as workers:
            jobs = self._each(forecasters, workers, together=len(forecasters) > 1)
            jobs |= self._each(others, workers, together=bool(self.cluster))
        site = self._attempt("report", "the site", self._site)
        return {
            "store": self.root,
            "report": site.get("report"),
            "datasets": list(filter(None, datasets)),
            "jobs": [jobs[name] for name in self.project.jobs if jobs[name]],
            "failed": self.failed,
        }

    def _forecasts(self, name: str) -> bool:
        store, dataset = Store(self.root), parse_reference(self.project.jobs[name].dataset)[0]
        return (
            dataset in store.catalog.names("dataset")
            and problem_of(store.dataset(dataset).kind).use == "forecast"
        )

    def _each(self, names: list[str], workers: Cluster, together: bool) -> dict[str, Result]:
        if not (together and names):
            return {name: self._job(name, workers) for name in names}
        with ThreadPoolExecutor(len(names)) as threads, ExitStack() as stack:
            own = {
                name: workers if self.cluster else stack.enter_context(Cluster(apart=True)) for name in names
            }
            running = {name: threads.submit(copy_context().run, self._job, name, own[name]) for name in names}
            return {name: job.result() for name, job in running.items()}

    def _job(self, name: str, workers: Workers) -> Result:
        missed = []
        if self.past_nights and Store(self.root).champion(name):
            missed = serve.missed_days(Store(self.root), name, self.past_nights, self.as_of)
        for day in missed:
            log.info("%s: making up for the night of %s", name, day)
            self._attempt("train", name, self._train, day, workers)
            self._attempt("forecast", name, self._forecast, day)

        result = {"job": name, "trained": False} | self._attempt(
            "train", name, self._train, self.as_of, workers
        )
        if not (champion := Store(self.root).champion(name)):
            return {}
        if problem_of(champion.kind).use == "forecast":
            result |= self._attempt("forecast", name, self._forecast, self.as_of)
        if self.project.jobs[name].classify:
            result |= self._attempt("classify", name, self._classify)
        if result["trained"] and result["version"] != champion.number:
            self._attempt("report", f"{name}@{result['version']}", self._report)
        reported = self._attempt("report", name, self._report)
        return {**result, **reported, "serving": champion.number, "made_up": list(map(str, missed))}

    def _attempt(self, verb: str, name: str, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run `work` as a task, and note its failure."""
        title, retries = f"{verb} {name}", [self.project.retry_delay] * self.project.retries
        try:
            result = as_task(title, lambda: work(name, *arguments), retries)
        except Exception as error:
            result = {"failed": [describe(error)]}
        for message in result.pop("failed", []):
            self.failed.append(f"{title}: {message}")
            log.error("%s: %s", title, message)
        return result

    def _ingest(self, name: str) -> Result:
        log.info("Reading %s", name)
        own = self.project.datasets[name]
        return ingest(name, *own.sources, append=own.append, split=own.split, store=self.root, **own.flags())

    def _train(self, name: str, as_of: date | None, workers: Workers) -> Result:
        store, job = Store(self.root), self.project.jobs[name]
        if not store.catalog.latest("dataset", parse_reference(job.dataset)[0]):
            raise InputError(f"Its dataset, {job.dataset}, has not been ingested.")
        task = plan(store, job.dataset, job=name, as_of=as_of, **job.request())
        decision = upkeep.decide(task, job)
        log.info("%s: %s: %s", name, "not retrained" if decision.standing else "training", decision.why)
        version = decision.standing or carry_out(
            upkeep.warmed(task, job), workers, nightly=True, drift=decision.drift
        )
        said = {"trained": not decision.standing, "why": decision.why, "drift": decision.drift}
        return describe_version(store, version) | said

    def _forecast(self, name: str, as_of: date | None) -> Result:
        return serve.forecasts(Store(self.root), name, as_of)

    def _classify(self, name: str) -> Result:
        """Its files are read as its dataset's are."""
        job = self.project.jobs[name]
        dataset = self.project.datasets.get(parse_reference(job.dataset)[0])
        return serve.classify(Store(self.root), name, job.classify, dataset.options if dataset else {})

    def _report(self, name: str) -> Result:
        store = Store(self.root)
        return write_report(store, store.version(name))

    def _site(self, _: str) -> Result:
        note_faults(store := Store(self.root), self.failed)
        return write_site(store)
