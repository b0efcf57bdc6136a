"""What looks wrong in a price history. These are notes, not errors: a share can really halve in a day."""

import numpy as np
import pandas as pd

from storage.readers.table import count

EXAMPLES = 3  # in one note, however many tickers there are
GAP = 5  # missing weekdays in a row; holidays seldom close an exchange for so long
SPLIT_TOLERANCE = 0.05  # how near a whole ratio a jump must be


def describe(rows: pd.DataFrame, message: str, noun: str, details: pd.Series | None = None) -> list[str]:
    """One note that counts `rows` and dates the first few, or none if there are no rows."""
    if rows.empty:
        return []
    examples = [
        f"{row.ticker} {row.date:%Y-%m-%d}" + ("" if details is None else f" ({details[row.Index]})")
        for row in rows.head(EXAMPLES)[["ticker", "date"]].itertuples()
    ]
    more = f" and {len(rows) - EXAMPLES:,} more" if len(rows) > EXAMPLES else ""
    return [f"{message.format(count(len(rows), noun))}: {', '.join(examples)}{more}."]


def review(rows: pd.DataFrame) -> list[str]:
    """Notes on rows that are sorted by ticker and date, under a fresh index."""
    first = rows["ticker"] != rows["ticker"].shift()
    series = first.cumsum()
    before = rows["date"].shift().mask(first, rows["date"])
    step = (rows["date"] - before).dt.days.mask(first).groupby(series)
    spacing = step.transform("median").where(step.transform("count") > 1, 1)
    daily = spacing < 5

    notes = []
    for name, sparse in {"weekly": spacing.between(5, 20), "monthly or rarer": spacing > 20}.items():
        notes += describe(rows[first & sparse], f"Found {{}} with {name} bars, not daily, from", "ticker")

    missing = np.busday_count(before.to_numpy("datetime64[D]"), rows["date"].to_numpy("datetime64[D]")) - 1
    gaps = daily & (missing >= GAP)
    since = before[gaps].dt.strftime("the first row since %Y-%m-%d")
    notes += describe(rows[gaps], f"Found {{}} of {GAP} weekdays or more", "gap", since)
    notes += describe(rows[rows["high"] < rows["low"]], "Found {} with high below low", "day")

    change = (rows["adj_close"] / rows["adj_close"].shift()).mask(first)
    ratio = np.maximum(change, 1 / change)
    jumps = (ratio.round() >= 2) & ((ratio / ratio.round() - 1).abs() <= SPLIT_TOLERANCE)
    sizes = change[jumps].map(lambda by: f"{1 / by:.0f}-for-1" if by < 1 else f"1-for-{by:.0f}")
    notes += describe(rows[jumps], "Found {} that may be an unadjusted split", "jump", sizes)

    weekday = rows["date"].dt.day_of_week
    early = daily & (weekday == 6) & ~(weekday == 4).groupby(series).transform("any")
    notes += describe(rows[early], "Found {} and no Friday, as when UTC puts days one early", "Sunday")
    return notes
