"""Taking things out of a store."""

from pathlib import Path

import pandas as pd

from flows.steps.arguments import File
from storage.box_writers import write_boxes
from storage.errors import InputError
from storage.rows import Rows
from storage.store import Location, Store
from storage.writers import WRITERS, write_rows


def export_dataset(
    name: str, *, out: File | None = None, format: str | None = None, store: Location = None
) -> pd.DataFrame:
    """The rows of `NAME` or `NAME@N`, as stored.

    With a `format` (voc, yolo or coco), `out` is a new folder or a .zip file for images and boxes.
    """
    home = Store(store)
    dataset = home.dataset(name)
    rows = Rows.of(home.root, dataset).read()
    if format is None:
        if dataset.kind == "boxes" and out and Path(out).suffix.lower() not in WRITERS:
            raise InputError(f"Say in which form to write {out}: --format voc, yolo or coco.")
        write_rows(rows, out)
    elif dataset.kind != "boxes":
        raise InputError(f"--format is for boxes, and {dataset} holds {dataset.kind}. Leave it out.")
    elif out is None:
        raise InputError("--format writes many files. Give --out a new folder, or a .zip file.")
    else:
        write_boxes(rows, home.blobs.read, format, Path(out))
    return rows
