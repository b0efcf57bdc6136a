"""Taking things out of a store."""

import pandas as pd

from flows.steps.arguments import File
from storage.rows import Rows
from storage.store import Location, Store
from storage.writers import check_out, write_rows


def export_dataset(name: str, *, out: File | None = None, store: Location = None) -> pd.DataFrame:
    """The rows of `NAME` or `NAME@N`, as stored."""
    home = Store(store)
    check_out(out)
    rows = Rows.of(home.root, home.dataset(name)).read()
    write_rows(rows, out)
    return rows
