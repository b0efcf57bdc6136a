"""Which days an exchange trades."""

from functools import cache

import exchange_calendars
import numpy as np
import pandas as pd

from storage.errors import InputError

DEFAULT = "XNYS"
EVERY_DAY = "24/7"
# By the ending that Yahoo gives a ticker, or the whole name of an index.
EXCHANGES = {
    "XAMS": ".AS ^AEX", "XASX": ".AX ^AXJO", "XBRU": ".BR", "BVMF": ".SA ^BVSP", "XCSE": ".CO", "XDUB": ".IR",
    "XETR": ".DE ^GDAXI", "XFRA": ".F", "XHEL": ".HE", "XHKG": ".HK ^HSI", "XJSE": ".JO", "XIDX": ".JK",
    "XKRX": ".KS .KQ ^KS11", "XLIS": ".LS", "XLON": ".L ^FTSE", "XMAD": ".MC ^IBEX", "XMEX": ".MX",
    "XMIL": ".MI", "XNZE": ".NZ", "XOSL": ".OL", "XPAR": ".PA ^FCHI", "XSTO": ".ST", "XSWX": ".SW ^SSMI",
    "XTKS": ".T ^N225", "XTSE": ".TO .V .NE ^GSPTSE", "XWAR": ".WA", "XWBO": ".VI", "XSHG": ".SS .SZ",
    "XBOM": ".BO .NS ^BSESN ^NSEI", "XTAI": ".TW .TWO", "XSES": ".SI", "XTAE": ".TA", "XSAU": ".SR",
    "XIST": ".IS", "XBKK": ".BK", "XKLS": ".KL", "24/5": "=X",
}  # fmt: skip
_BY_ENDING = {ending: name for name, endings in EXCHANGES.items() for ending in endings.split()}


def check_calendar(name: str) -> None:
    if name != "auto" and name.upper() not in map(str.upper, exchange_calendars.get_calendar_names()):
        raise InputError(
            f"Unknown calendar {name!r}. Give an exchange's code, such as XNYS, XLON or XETR, or 24/7."
        )


def calendars(bars: pd.DataFrame, setting: str) -> pd.Series:
    """The calendar of each ticker. One that trades on Saturdays, as coins do, trades every day."""
    saturdays = (bars["date"].dt.day_of_week == 5).groupby(bars["ticker"]).mean() > 1 / 14
    if setting != "auto":
        return pd.Series(setting, saturdays.index)
    endings = saturdays.index.str.upper().str.replace(r".*(?=[.=])", "", regex=True)
    return pd.Series(endings.map(_BY_ENDING), saturdays.index).fillna(DEFAULT).mask(saturdays, EVERY_DAY)


def following(calendar: np.ndarray, days: np.ndarray, count: int) -> np.ndarray:
    """The next `count` trading days after each of `days`, on its own calendar: (N, count)."""
    ahead = np.empty((len(days), count), "datetime64[D]")
    for name in set(calendar):
        own = calendar == name
        trading = sessions(name, days[own].min(), days[own].max() + 2 * count + 20)
        ahead[own] = trading[np.searchsorted(trading, days[own], side="right")[:, None] + np.arange(count)]
    return ahead


def sessions(name: str, first: np.datetime64, last: np.datetime64) -> np.ndarray:
    """The trading days from `first` to `last`. In a year whose holidays are unknown, every weekday is one."""
    days = np.arange(first, last + 1, dtype="datetime64[D]")
    trading, start, end = _listed(name, _decade(first), _decade(last) + 9)
    return days[np.where((days < start) | (days > end), np.is_busday(days), np.isin(days, trading))]


def knows_holidays(name: str, day: np.datetime64) -> bool:
    _, start, end = _listed(name, _decade(day), _decade(day) + 9)
    return bool(start <= day <= end)


def _decade(day: np.datetime64) -> int:
    return pd.Timestamp(day).year // 10 * 10


@cache
def _listed(name: str, first_year: int, last_year: int) -> tuple[np.ndarray, np.datetime64, np.datetime64]:
    """A calendar's sessions in these years, and the first and last days that it knows in them.

    Building a calendar is slow, so callers ask for whole decades.
    """
    spelled = {known.upper(): known for known in exchange_calendars.get_calendar_names()}[name.upper()]
    start, end = pd.Timestamp(first_year, 1, 1), pd.Timestamp(last_year, 12, 31)
    try:
        trading = exchange_calendars.get_calendar(spelled, start=start, end=end).sessions
    except ValueError:  # some exchanges announce their holidays a year at a time
        usual = exchange_calendars.get_calendar(spelled)
        start, end = max(start, usual.bound_min() or start), min(end, usual.bound_max() or end)
        trading = (
            exchange_calendars.get_calendar(spelled, start=start, end=end).sessions if start < end else []
        )
    return np.array(trading, "datetime64[D]"), np.datetime64(start.date()), np.datetime64(end.date())
