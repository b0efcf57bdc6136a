"""Telling others how a night went: Prefect's artifacts, and a webhook."""

import logging
import os
from typing import Any

import requests

from flows.orchestration import as_task, create_table_artifact
from flows.project import Project
from flows.reports.figures import figure

log = logging.getLogger("vigil")
TIMEOUT = 20  # seconds


def publish_scores(summary: dict[str, Any]) -> None:
    lines = [
        {"job": f"{job['job']}@{job['version']}", "scorer": name, "rows": job["scored_on"], **values}
        for job in summary["jobs"]
        if job.get("scored_on")
        for name, values in {job["model"]: job["metrics"][job["scored_on"]], **job["baselines"]}.items()
    ]
    try:
        if lines:
            create_table_artifact(
                lines, key="vigil-scores", description="Each job's latest version and its baselines."
            )
    except Exception as error:  # the night's work is in the store, and must still be told
        log.warning("Prefect did not take the night's scores (%s).", type(error).__name__)


def post_summary(project: Project, summary: dict[str, Any]) -> None:
    """Send the summary to the webhook, if there is one. Its address is a secret, so no message repeats it."""
    if not (address := os.environ.get("VIGIL_WEBHOOK") or project.webhook):
        return

    def post() -> None:
        try:
            reply = requests.post(address, json={"text": in_brief(summary), **summary}, timeout=TIMEOUT)
        except requests.RequestException as error:
            raise ConnectionError(f"It could not be reached ({type(error).__name__}).") from None
        if not reply.ok:
            raise ConnectionError(f"It answered with status {reply.status_code}.")

    try:
        as_task("webhook", post, [project.retry_delay] * project.retries)
    except ConnectionError as error:
        summary["failed"].append(f"webhook: {error}")
        log.error(summary["failed"][-1])


def in_brief(summary: dict[str, Any]) -> str:
    lines = [f"Vigil's night {'partly failed' if summary['failed'] else 'went well'}.", *summary["failed"]]
    for job in summary["jobs"]:
        line = f"{job['job']}: serving version {job['serving']}."
        if job["trained"] and job["metric"]:
            score = figure(job["metrics"][job["scored_on"]][job["metric"]])
            line += f" Trained version {job['version']}, with {job['metric']} {score}."
        lines.append(line)
    return "\n".join(lines)
