"""The predictions of one period of a backfill, and the scores of them all."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems import classification, settings_of
from flows.problems.base import Period
from flows.problems.text.blend import BASELINE, Blend
from flows.problems.text.linear import LinearMember
from flows.problems.text.member import Examples
from storage.blobs import Arrays
from storage.records import ModelVersion


def replay(
    version: ModelVersion, blobs: Mapping[str, Arrays], rows: pd.DataFrame, period: Period
) -> pa.Table:
    """Predict the rows dated in the period. Their `row` counts among those alone."""
    settings, own = settings_of(version), _within(rows, period)
    classifier, texts = Blend.load(settings, blobs, "served"), own["text"].tolist()
    decided = classification.decide(np.exp(classifier.log_probabilities(texts)), classifier.classes)

    learned = rows["split"].isin(["train", "valid"] if settings.refit else ["train"]) & rows["label"].notna()
    before = Examples(
        rows, np.flatnonzero(learned & ~(rows["date"] >= pd.Timestamp(period.first))), np.arange(0)
    )
    plain = classification.decide(LinearMember.learn(before, version.seed).scores(texts), before.classes)
    return pa.Table.from_pandas(
        decided.assign(origin="backfill", row=own.index, label=own["label"], baseline=plain["prediction"])
    )


def replayed(rows: pd.DataFrame, tables: Mapping[Period, pa.Table]) -> tuple[pd.DataFrame, dict[str, Any]]:
    def scores(decided: pd.DataFrame) -> dict[str, Any]:
        labelled = decided.dropna(subset="label")
        sides = labelled, labelled.assign(prediction=labelled["baseline"])
        own, plain = (classification.score(side) if len(side) else None for side in sides)
        return {"scored": len(labelled), "metrics": own, "baselines": {BASELINE: plain}}

    frames = {
        period: _within(rows, period).assign(
            **table.sort_by("row").select(["prediction", "confidence", "baseline"]).to_pydict()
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
