"""Reports: a page and its JSON twin for each version, under the store's `reports` folder."""

from typing import Any

from flows.problems import problem_of
from flows.reports.pages import write_page
from flows.steps.look import describe_version, job_history, list_jobs
from flows.steps.upkeep import drift
from storage.errors import InputError
from storage.rows import Rows
from storage.store import Location, Store


def report(job: str | None = None, *, store: Location = None) -> dict[str, Any]:
    """Write the report of `JOB` or `JOB@N`. With no job, write every champion's, and an index."""
    home = Store(store)
    if job is None:
        jobs = list_jobs(store=home.root)
        if not jobs:
            raise InputError(f"{home.root} has no jobs to report on. Run `vigil train` first.")
        for line in jobs:
            report(line["name"], store=home.root)
        return write_page("index", {"jobs": jobs}, home.reports / "index.html")
    version = home.version(job)
    content = {
        **problem_of(version.kind).report(home, version),
        **describe_version(home, version),
        "history": job_history(home, version.name),
        "drift": version.details["drift"],
        "drift_since": drift(home, version, Rows.of(home.root, home.dataset(version.dataset))),
    }
    return write_page(version.kind, content, home.reports / version.name / f"{version.number}.html")
