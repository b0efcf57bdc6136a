"""The predictions of one period of a backfill, and the scores of them all."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems import classification, settings_of
from flows.problems.base import Period
from flows.problems.text.blend import Blend
from storage.blobs import Arrays
from storage.records import ModelVersion


def replay(
    version: ModelVersion, blobs: Mapping[str, Arrays], rows: pd.DataFrame, period: Period
) -> pa.Table:
    """Predict the rows dated in the period. Their `row` counts among those alone."""
    rows, classifier = _within(rows, period), Blend.load(settings_of(version), blobs, "served")
    decided = classification.decide(
        np.exp(classifier.log_probabilities(rows["text"].tolist())), classifier.classes
    )
    return pa.Table.from_pandas(decided.assign(origin="backfill", row=rows.index, label=rows["label"]))


def replayed(rows: pd.DataFrame, tables: Mapping[Period, pa.Table]) -> tuple[pd.DataFrame, dict[str, Any]]:
    def scores(decided: pd.DataFrame) -> dict[str, Any]:
        labelled = decided.dropna(subset="label")
        return {"scored": len(labelled), "metrics": classification.score(labelled) if len(labelled) else None}

    frames = {
        period: _within(rows, period).assign(
            **table.sort_by("row").select(["prediction", "confidence"]).to_pydict()
        )
        for period, table in tables.items()
    }
    whole = pd.concat(frames.values(), ignore_index=True)
    return whole, {
        **scores(whole),
        "periods": [period.to_json() | scores(own) for period, own in frames.items()],
    }


def _within(rows: pd.DataFrame, period: Period) -> pd.DataFrame:
    return rows[rows["date"].between(pd.Timestamp(period.first), pd.Timestamp(period.last))].reset_index(
        drop=True
    )
