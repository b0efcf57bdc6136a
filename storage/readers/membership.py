"""When each ticker was a member of an index."""

import pandas as pd

from storage.errors import InputError
from storage.readers.dates import read_dates
from storage.readers.locations import tables_at
from storage.readers.names import key
from storage.readers.options import ReadOptions

NAMES = {
    "start_date": ("startdate", "start", "from", "added"),
    "end_date": ("enddate", "end", "to", "removed"),
}


def spelling(tickers: pd.Series) -> pd.Series:
    """One spelling for BRK.B, BRK-B and brk-b."""
    return tickers.astype("str").str.upper().str.rstrip(".").str.replace(".", "-")


def read_membership(source: str, options: ReadOptions) -> pd.DataFrame:
    """`ticker, start_date, end_date`, a row for each stay. The end is the first day out, or missing."""
    stays = []
    for table in tables_at(source, options):
        columns = {"ticker": table.find("ticker", None)} | {
            role: next((column for column in table.frame if key(column) in names), None)
            for role, names in NAMES.items()
        }
        ticker, start, end = columns.values()
        if ticker is None or start is None or end is None:
            raise InputError(
                f"{table.name} needs the columns ticker, start_date and end_date, with a row for each stay."
            )
        if table.frame.empty:
            raise InputError(f"{table.name} has no rows. Give it a row for each stay in the index.")
        rows = pd.DataFrame({"ticker": spelling(table.words(ticker))})
        table.refuse(rows["ticker"].isna(), ticker, "the ticker is missing. Fill it in, or remove the row.")
        rows["start_date"], rows["end_date"] = (read_dates(table, column, options) for column in (start, end))
        table.refuse(rows["start_date"].isna(), start, "the start is missing. Fill it in, or remove the row.")
        table.refuse(rows["end_date"] < rows["start_date"], end, "is before the start. Correct it.")
        stays.append(rows)
    return pd.concat(stays, ignore_index=True)
