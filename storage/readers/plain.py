"""Running text, for a language model. A row is a line of a file, or a cell of a table."""

from collections.abc import Sequence

import pandas as pd

from storage.readers import labels, text
from storage.readers.files import TABLES, endings, is_table, lines_of, read_text
from storage.readers.folders import DOCUMENTS, Member
from storage.readers.options import ReadOptions
from storage.readers.table import Table, from_frame

COLUMNS = ["text", "split"]


def recognises(table: Table) -> bool:
    return False  # a table of texts with no labels is more often a mistake


def find_columns(table: Table, options: ReadOptions) -> dict[str, str | None]:
    return {"text": text.find_text(table, options), "split": labels.find_split(table, options)}


def read_rows(table: Table, columns: dict[str, str], options: ReadOptions) -> pd.DataFrame:
    rows = labels.read_rows(table, columns, options)[["split"]]
    return rows.assign(text=text.read_documents(table, columns["text"]).str.strip())


def finish(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    return rows[rows["text"] != ""].reset_index(drop=True), []


def line_tables(files: Sequence[Member], options: ReadOptions) -> list[Table]:
    """A table for each file, if all are running text. Unasked, only .txt files in no class folders can be."""
    kinds = {endings(file.path)[1] for file in files}
    telling = options.label_column or options.text_column or options.separator or options.close_column
    if options.kind == "plain":
        files = (
            []
            if kinds & TABLES
            else [one for one in files if not one.found or DOCUMENTS.fullmatch(endings(one.path)[1])]
        )
    elif (
        options.kind
        or telling
        or kinds != {".txt"}
        or any(file.folder or (file.found and not file.split) for file in files)
    ):
        return []
    tables = []
    for file in files:
        whole = read_text(file.name, file.path, options)
        lines = [line for line in lines_of(file.name, whole) if line.strip()]
        if not options.kind and (is_table(whole, options) or _has_fields(lines[:200])):
            return []
        tables.append(from_frame(file.name, pd.DataFrame({"text": lines}, dtype="str")))
        tables[-1].split, tables[-1].kind = file.split, "plain"
    if tables and not options.kind:
        tables[0].note("it has no columns, so it was read as running text, for a language model.")
    return tables


def _has_fields(lines: list[str]) -> bool:
    """Prose has commas too, but with a space after them."""
    squeezed = [line.replace(", ", "") for line in lines]
    return not lines or any(sum(sign in line for line in squeezed) > 0.7 * len(lines) for sign in "\t@|;,")
