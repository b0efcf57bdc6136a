"""Labelled text: which columns hold it, and its rows."""

import pandas as pd

from storage.errors import InputError
from storage.readers.dates import read_dates
from storage.readers.limits import check_size
from storage.readers.names import SPLITS, columns_for, key
from storage.readers.options import ReadOptions
from storage.readers.table import Table, count, listing

COLUMNS = ["text", "label", "split", "date"]


def recognises(table: Table) -> bool:
    columns = table.frame.columns
    return any(key(column) == "text" for column in columns) or all(
        columns_for(role, columns) for role in ("text", "label")
    )


def find_text(table: Table, options: ReadOptions) -> str:
    """The column with a usual name, else the only one that holds prose."""
    taken = [table.named(options.label_column, "--label-column")] if options.label_column else []
    if column := table.find("text", options.text_column, taken):
        return column
    top = Table(table.name, table.frame.head(1000).drop(columns=taken))
    words = {column: top.words(column).str.count(r"\s+").mean() + 1 for column in top.frame.columns}
    alone = len(words) == 1 and not columns_for("label", words)
    prose = [column for column in words if words[column] >= 3 or alone]
    if len(prose) != 1 or len(prose[0].split()) > 3:  # a long name is a first document, not a header
        raise table.lacks("text")
    table.note(f"took {prose[0]!r} as the text; --text-column chooses another.")
    return prose[0]


def find_columns(table: Table, options: ReadOptions) -> dict[str, str | None]:
    text = find_text(table, options)
    label = table.find("label", options.label_column, [text])
    split = table.find("split", None, [text, label])
    dated = options.date_column or any(key(column) == "date" for column in table.frame.columns)
    date = table.find("date", options.date_column, [text, label]) if dated else None
    if label is None:
        known = {"id", *(key(name or "") for name in (text, split, date, options.id, options.group))}
        left = [column for column in table.frame.columns if key(column) not in known]
        values = table.words(left[0]) if len(left) == 1 else None
        if values is None or values.nunique() == values.count() or (values == left[0]).any():
            raise table.lacks("label")
        label = left[0]
        table.note(f"took {label!r} as the label; --label-column chooses another.")
    if label == text:
        raise InputError(f"{table.name}: {text!r} cannot be both --text-column and --label-column.")
    return {"text": text, "label": label, "split": split, "date": date}


def read_documents(table: Table, column: str) -> pd.Series:
    texts = table.strings(column).fillna("")
    if len(texts):
        lengths = texts.str.len()
        check_size(f"{table.name}, row {lengths.idxmax()}: the text", lengths.max(), "characters")
    return texts


def read_rows(table: Table, columns: dict[str, str], options: ReadOptions) -> pd.DataFrame:
    labels = table.words(columns["label"])
    table.refuse(
        labels.str.fullmatch(r'\[(?:".*"|\d+, .*)\]'), columns["label"], "is a list. Give each row one label."
    )
    splits = pd.Series(table.split, index=labels.index, dtype="str")
    if "split" in columns and (written := table.words(columns["split"])).notna().any():
        splits = written.str.lower().map(SPLITS).astype("str")
        table.refuse(
            written.notna() & splits.isna(),
            columns["split"],
            "is not a split. Write train, valid or test, leave it empty, or rename the column.",
        )
    elif table.split:
        table.note(f"its name puts its rows in the {table.split} split.")
    rows = pd.DataFrame({"text": read_documents(table, columns["text"]), "label": labels, "split": splits})
    if "date" in columns:
        rows["date"] = read_dates(table, columns["date"], options)
    return rows


def finish(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Count what looks wrong in the rows of all sources together."""
    oddities = {"no label": rows["label"].isna(), "empty text": rows["text"].str.strip() == ""}
    if "date" in rows:
        oddities["no date"] = rows["date"].isna()
    notes = [f"Kept {count(odd.sum(), 'row')} with {what}." for what, odd in oddities.items() if odd.any()]
    labels = pd.Series(rows["label"].dropna().unique(), dtype="str")
    folded = labels.str.normalize("NFKC").str.lower().str.rstrip(".")
    if folded.duplicated().any():
        alike = labels[folded == folded[folded.duplicated()].iloc[0]]
        notes.append(f"The labels {listing(alike)} look alike, but count as different classes.")
    return rows, notes
