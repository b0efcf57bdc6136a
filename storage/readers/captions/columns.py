"""Images with captions as a kind of dataset. A row is an image, and its `captions` a JSON list."""

import pandas as pd

from storage.readers.boxes.columns import find_columns, read_rows
from storage.readers.table import Table, count

__all__ = ["COLUMNS", "find_columns", "finish", "read_rows", "recognises"]
COLUMNS = ["image", "file", "captions", "split", "width", "height", "copy_of"]


def recognises(table: Table) -> bool:
    return table.kind == "captions"


def finish(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    bare = rows["captions"].isna().sum()
    return rows, [f"Kept {count(bare, 'image')} with no caption."] if bare else []
