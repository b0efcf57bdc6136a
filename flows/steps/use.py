"""Putting a stored version to use: predictions and forecasts."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from flows.problems import problem_of
from flows.problems.base import Extras
from flows.steps.arguments import Day, File, optional_day, parse_levels, read_options
from storage.errors import InputError
from storage.records import ModelVersion
from storage.rows import Rows
from storage.schemas import ANSWERS
from storage.store import Location, Store
from storage.writers import check_out, write_rows

log = logging.getLogger("vigil")


def predict(
    job: str,
    *inputs: File | pd.DataFrame,
    text: str | Sequence[str] | None = None,
    probabilities: bool = False,
    explain: bool = False,
    unlabelled: bool = False,
    threshold: float | None = None,
    draw: File | None = None,
    length: int | None = None,
    temperature: float | None = None,
    out: File | None = None,
    store: Location = None,
    **options: str | None,
) -> pd.DataFrame:
    """A row for each input, in order: its own columns, then `prediction` and `confidence`.

    `probabilities` adds `p_CLASS` for every class. `explain` writes a page that marks the words or
    places that spoke for each decision, and adds the words. `unlabelled` takes as inputs the rows
    of the job's dataset that have no label.

    A detector gives a row for each box, or one with no box. `threshold` is the least confidence of a
    box, and `draw` is a folder for the images with their boxes drawn in.

    A translator or captioner writes its text as the `prediction`. A language model continues each
    input by `length` words, which are the likeliest at a `temperature` of 0 and freely drawn at 1.
    """
    home, given = Store(store), read_options(options)
    version = home.version(job)
    problem = problem_of(version.kind)
    problem.check_use(version, "predict")
    check_out(out)
    folder = None if draw is None else Path(draw).expanduser()
    extras = Extras(
        probabilities=probabilities,
        explain=explain,
        threshold=threshold,
        draw=folder,
        length=length,
        temperature=temperature,
    )
    for name, value in vars(extras).items():
        if name not in problem.extras and value != getattr(Extras, name):
            raise InputError(f"{version.name} is a {version.kind} job, which has no --{name}. Leave it out.")
    if bool(inputs) + (text is not None) + unlabelled != 1:
        raise InputError("Give one of these: files to predict for, --text, or --unlabelled.")
    with ExitStack() as scratch:
        if text is not None:
            asked = problem.typed_inputs([text] if isinstance(text, str) else text)
        elif unlabelled:
            asked = problem.held_inputs(home, _unlabelled(home, version))
        else:
            asked = problem.read_inputs(_sources(inputs), given, scratch)
        decided, explained = problem.predict(home, version, asked, extras)
    rows = beside(asked.rows, decided)
    write_rows(rows, out)
    if explained:
        from flows.reports.pages import write_page

        content = {
            "job": version.name,
            "version": version.number,
            "kind": version.kind,
            "rows": len(asked.rows),
            "explanations": explained,
        }
        page = write_page("explained", content, home.reports / version.name / "explained.html")
        log.info("The decisions are explained in %s", page["report"])
    return rows


def beside(inputs: pd.DataFrame, decided: pd.DataFrame) -> pd.DataFrame:
    """The inputs' own columns, renamed where they would clash, and then what was decided."""
    for name in inputs.columns.intersection(decided.columns):
        inputs = inputs.rename(columns={name: _free(name, inputs.columns)})
    inputs = inputs.iloc[decided.index]
    return pd.concat([inputs, decided.set_axis(inputs.index)], axis=1)


def _unlabelled(store: Store, version: ModelVersion) -> pd.DataFrame:
    dataset = store.dataset(version.dataset)
    rows = Rows.of(store.root, dataset).read()
    answer = ANSWERS[dataset.kind]
    if rows[answer].notna().all():
        raise InputError(f"Every row of {dataset} has a label. Give files to predict for.")
    return rows[rows[answer].isna()].drop(columns=[answer, "split"]).reset_index(drop=True)


def _sources(inputs: Sequence[File | pd.DataFrame]) -> list[str] | pd.DataFrame:
    if not any(isinstance(one, pd.DataFrame) for one in inputs):
        return [os.fspath(one) for one in inputs]
    if len(inputs) > 1:
        raise InputError("A pandas frame must be the only input. Join several with pandas.concat.")
    return inputs[0]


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
