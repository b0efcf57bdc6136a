"""Putting a stored version to use: predictions, forecasts and scores on other data."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import pandas as pd

from flows.problems import problem_of
from flows.steps.arguments import Day, File, optional_day, parse_levels, read_options
from storage.errors import InputError
from storage.plain import plain
from storage.readers.options import ReadOptions
from storage.readers.sources import read_inputs, text_column
from storage.store import Location, Store
from storage.writers import check_out, write_rows

log = logging.getLogger("vigil")


def predict(
    job: str,
    *inputs: File | pd.DataFrame,
    text: str | Sequence[str] | None = None,
    probabilities: bool = False,
    explain: bool = False,
    out: File | None = None,
    store: Location = None,
    **options: str | None,
) -> pd.DataFrame:
    """A row for each input, in order: its own columns, then `prediction` and `confidence`.

    `probabilities` adds `p_CLASS` for every class. `explain` adds the words that spoke most for each
    decision, and writes a page that marks them.
    """
    home, given = Store(store), read_options(options)
    version = home.version(job)
    problem = problem_of(version.kind)
    problem.check_use(version, "predict")
    check_out(out)
    rows, column = _documents(inputs, text, given)
    documents = rows[column].astype("str").fillna("").tolist()
    decided, explained = problem.predict(
        home, version, documents, probabilities=probabilities, explain=explain
    )
    for name in rows.columns.intersection(decided.columns):
        rows = rows.rename(columns={name: _free(name, rows.columns)})
    rows = pd.concat([rows, decided.set_axis(rows.index)], axis=1)
    write_rows(rows, out)
    if explained:
        from flows.reports.pages import write_page

        content = {
            "job": version.name,
            "version": version.number,
            "rows": len(rows),
            "explanations": explained,
        }
        page = write_page("explained", content, home.reports / version.name / "explained.html")
        log.info("The words are marked in %s", page["report"])
    return rows


def _documents(
    inputs: Sequence[File | pd.DataFrame], text: str | Sequence[str] | None, options: ReadOptions
) -> tuple[pd.DataFrame, str]:
    if bool(inputs) == (text is not None):
        raise InputError("Give either files to predict for, or --text.")
    if text is not None:
        typed = [text] if isinstance(text, str) else text
        return pd.DataFrame(
            {"text": pd.Series([one.encode(errors="replace").decode() for one in typed], dtype="str")}
        ), "text"
    if not any(isinstance(one, pd.DataFrame) for one in inputs):
        return read_inputs([os.fspath(one) for one in inputs], options)
    if len(inputs) > 1:
        raise InputError("A pandas frame must be the only input. Join several with pandas.concat.")
    return inputs[0], text_column(inputs[0], options)


def _free(name: str, taken: Sequence[str]) -> str:
    return _free(f"{name}_original", taken) if name in taken else name


def forecast(
    job: str,
    *,
    as_of: Day | None = None,
    horizon: int | None = None,
    quantiles: str | Sequence[float] | None = None,
    out: File | None = None,
    store: Location = None,
) -> pd.DataFrame:
    """Quantiles of each ticker's price on each trading day up to `horizon`. They are stored as well.

    The frame's `attrs["notes"]` names the tickers that got no forecast, and why.
    """
    home = Store(store)
    version = home.version(job)
    problem = problem_of(version.kind)
    problem.check_use(version, "forecast")
    check_out(out)
    levels = None if quantiles is None else parse_levels(quantiles)
    rows, notes = problem.forecast(
        home, version, as_of=optional_day(as_of, "--as-of"), horizon=horizon, levels=levels
    )
    write_rows(rows, out)
    rows.attrs["notes"] = notes
    return rows


def evaluate(job: str, dataset: str, *, store: Location = None) -> dict[str, Any]:
    """Score `JOB` or `JOB@N` on every row of `DATASET` or `DATASET@N` whose answer is known."""
    home = Store(store)
    version, data = home.version(job), home.dataset(dataset)
    if version.kind != data.kind:
        raise InputError(
            f"{version} learned from {version.kind}, and {data} holds {data.kind}. Name another dataset."
        )
    names = {
        "job": version.name,
        "version": version.number,
        "dataset": data.name,
        "dataset_version": data.number,
    }
    return plain(names | problem_of(version.kind).evaluate(home, version, data))
