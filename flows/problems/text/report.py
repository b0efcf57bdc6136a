"""The content of a classification report."""

from typing import Any

import pandas as pd

from flows.problems import classification
from flows.problems.text import audit
from flows.problems.text.explain import illustrate
from flows.problems.text.stored import held_out, learned_splits, load, rows_seen
from storage.records import ModelVersion
from storage.store import Store

LISTED = 15  # mistakes, and suspect labels
EXCERPT = 400  # characters


def report(store: Store, version: ModelVersion) -> dict[str, Any]:
    rows = rows_seen(store, version)
    predictions = held_out(store, version)
    predictions["text"] = rows["text"].iloc[predictions["row"]].to_numpy()
    wrong = predictions[predictions["label"] != predictions["prediction"]]
    doubted = wrong[wrong["confidence"] >= audit.SURE]
    content = {**version.details, "label_errors": {"count": len(doubted), "rows": _surest(doubted)}}

    split = next((name for name in ("test", "valid") if version.details["rows"][name]), None)
    if split is None or split not in predictions["origin"].unique():  # they may all have been purged
        return {**content, "split": None}
    scored, valid = (predictions[predictions["origin"] == name] for name in (split, "valid"))
    classes, counts = classification.confusion(scored)
    precisions = sorted({*classification.PRECISIONS, version.settings["precision"]})
    learned = learned_splits(version, "served" if split == "test" else "trial")
    return {
        **content,
        "split": split,
        "intervals": classification.intervals(scored),
        "by_class": classification.by_class(scored),
        "confusion": {"classes": classes, "counts": counts.tolist()},
        "calibration": classification.calibration(scored),
        "automation": classification.automation(valid, scored, precisions),
        "mistakes": _surest(wrong[wrong["origin"] == split]),
        "duplicates": audit.repeats(rows, scored, split, learned),
        "explanations": _explanations(store, version, scored, split),
    }


def _surest(rows: pd.DataFrame) -> list[dict[str, Any]]:
    top = rows.nlargest(LISTED, "confidence")
    text = top["text"].where(top["text"].str.len() <= EXCERPT, top["text"].str[:EXCERPT] + "…")
    listed = top.assign(row=top["row"] + 1, split=top["origin"], text=text)
    return listed[["row", "split", "label", "prediction", "confidence", "text"]].to_dict("records")


def _explanations(
    store: Store, version: ModelVersion, scored: pd.DataFrame, split: str
) -> list[dict[str, Any]]:
    """The surest right answers in two classes and the surest wrong one, among texts short enough to draw."""
    lengths = scored["text"].str.len()
    short = scored[lengths.between(min(60, lengths.median()), max(EXCERPT, lengths.quantile(0.1)))]
    ranked = short.sort_values("confidence", ascending=False, kind="stable")
    right = ranked["label"] == ranked["prediction"]
    chosen = pd.concat([ranked[right].drop_duplicates("label").head(2), ranked[~right].head(1)])
    classifier = load(store, version, "served" if split == "test" else "trial")
    return [
        {
            "row": row.row + 1,
            "label": row.label,
            "confidence": row.confidence,
            **illustrate(classifier, row.text),
        }
        for row in chosen.itertuples()
    ]
