"""Arguments that may come as Python values or as typed text."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import date, datetime
from typing import Any

from storage.errors import InputError, unknown
from storage.readers.options import ReadOptions

Day = date | str
File = str | os.PathLike[str]
READ_OPTIONS = [option.name for option in fields(ReadOptions)]


def parse_day(value: Day, flag: str) -> date:
    try:
        return datetime.fromisoformat(str(value).strip()).date()
    except ValueError:
        raise InputError(f"{flag}: cannot read {str(value)!r} as a date. Write it as YYYY-MM-DD.") from None


def optional_day(value: Day | None, flag: str) -> date | None:
    return None if value is None else parse_day(value, flag)


def parse_duration(value: str | float | None, flag: str) -> float:
    """Seconds, from a number of them or from text such as 90s, 30m or 1.5h. None is no limit."""
    if value is None:
        return math.inf
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *([smh]?)", str(value).strip().lower())
    if not found or not float(found[1]):
        raise InputError(f"{flag}: cannot read {str(value)!r} as a length of time. Write 90s, 30m or 2h.")
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600}[found[2] or "s"]


def parse_split(value: str | Sequence[float]) -> tuple[float, ...]:
    """The percentages of train, valid and test rows. They may be given as fractions."""
    shares = _numbers(value, "/")
    if math.isclose(sum(shares), 1):
        shares = [round(100 * share, 6) for share in shares]
    if len(shares) != 3 or min(shares) < 0 or not shares[0] or not math.isclose(sum(shares), 100):
        raise InputError(
            f"--split: cannot use {value!r}. Give the shares of train, valid and test, which add up to 100, "
            "as in 80/10/10."
        )
    return tuple(shares)


def parse_levels(value: str | Sequence[float]) -> list[float]:
    if not (levels := _numbers(value, ",")):
        raise InputError(
            f"--quantiles: cannot read {value!r}. Give levels from 0.01 to 0.99, as in 0.05,0.5."
        )
    return levels


def _numbers(value: str | Sequence[float], separator: str) -> list[float]:
    try:
        return [float(part) for part in (value.split(separator) if isinstance(value, str) else value)]
    except ValueError:
        return []


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    for name in given:
        if name not in READ_OPTIONS:
            raise unknown("option", name, READ_OPTIONS)
    return ReadOptions(**{name: str(value) for name, value in given.items() if value is not None})
