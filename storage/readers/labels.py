"""The label, split and date of each row of a table of documents or images."""

import pandas as pd

from storage.readers.dates import read_dates
from storage.readers.names import SPLITS, key
from storage.readers.options import ReadOptions
from storage.readers.table import Table, count, listing


def ignores_splits(options: ReadOptions) -> bool:
    return (options.split_column or "").lower() == "none"


def find_split(table: Table, options: ReadOptions, *taken: str | None) -> str | None:
    return table.find("split", None if ignores_splits(options) else options.split_column, taken)


def find_columns(table: Table, options: ReadOptions, own: str) -> dict[str, str | None]:
    """`own` is the column that holds or names each input."""
    label = table.find("label", options.label_column, [own])
    split = find_split(table, options, own, label)
    dated = options.date_column or any(key(column) == "date" for column in table.frame.columns)
    date = table.find("date", options.date_column, [own, label]) if dated else None
    if label is None:
        known = {"id", *(key(name or "") for name in (own, split, date, options.id, options.group))}
        left = [column for column in table.frame.columns if key(column) not in known]
        values = table.words(left[0]) if len(left) == 1 else None
        if values is not None and values.nunique() < values.count() and not (values == left[0]).any():
            label = left[0]
            table.note(f"took {label!r} as the label; --label-column chooses another.")
    return {"label": label, "split": split, "date": date}


def read_rows(table: Table, columns: dict[str, str], options: ReadOptions) -> pd.DataFrame:
    rows = pd.DataFrame({"label": None, "split": None}, index=table.frame.index, dtype="str")
    if "label" in columns:
        rows["label"] = table.words(columns["label"])
        listed = rows["label"].str.fullmatch(r'\[(?:".*"|\d+, .*)\]')
        table.refuse(listed, columns["label"], "is a list. Give each row one label.")
    if not ignores_splits(options):
        rows["split"] = _splits(table, columns.get("split"))
    if "date" in columns:
        rows["date"] = read_dates(table, columns["date"], options)
    return rows


def _splits(table: Table, column: str | None) -> pd.Series:
    if column and (written := table.words(column)).notna().any():
        splits = written.str.lower().map(SPLITS).astype("str")
        table.refuse(
            written.notna() & splits.isna(),
            column,
            "is not a split. Write train, valid or test, leave it empty, or rename the column.",
        )
        return splits
    if table.split:
        table.note(f"its name puts its rows in the {table.split} split.")
    return pd.Series(table.split, index=table.frame.index, dtype="str")


def oddities(rows: pd.DataFrame, own: dict[str, pd.Series]) -> list[str]:
    """Notes on what looks wrong in the rows of all sources together. `own` marks a kind's further faults."""
    found = {"no label": rows["label"].isna(), **own}
    if "date" in rows:
        found["no date"] = rows["date"].isna()
    notes = [f"Kept {count(odd.sum(), 'row')} with {what}." for what, odd in found.items() if odd.any()]
    return notes + lookalikes(rows["label"])


def lookalikes(labels: pd.Series) -> list[str]:
    labels = pd.Series(labels.dropna().unique(), dtype="str")
    folded = labels.str.normalize("NFKC").str.lower().str.rstrip(".")
    if not folded.duplicated().any():
        return []
    alike = labels[folded == folded[folded.duplicated()].iloc[0]]
    return [f"The labels {listing(alike)} look alike, but count as different classes."]
