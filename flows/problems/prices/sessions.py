"""Which days an exchange trades."""

import exchange_calendars
import numpy as np
import pandas as pd

from storage.errors import InputError

DEFAULT = "XNYS"
EVERY_DAY = "24/7"
# By the ending that Yahoo gives a ticker, or the whole name of an index.
EXCHANGES = {
    "XAMS": ".AS ^AEX", "XASX": ".AX ^AXJO", "XBRU": ".BR", "BVMF": ".SA ^BVSP", "XCSE": ".CO", "XDUB": ".IR",
    "XETR": ".DE ^GDAXI", "XFRA": ".F", "XHEL": ".HE", "XHKG": ".HK ^HSI", "XJSE": ".JO", "XKRX": ".KS ^KS11",
    "XLIS": ".LS", "XLON": ".L ^FTSE", "XMAD": ".MC ^IBEX", "XMEX": ".MX", "XMIL": ".MI", "XNZE": ".NZ",
    "XOSL": ".OL", "XPAR": ".PA ^FCHI", "XSTO": ".ST", "XSWX": ".SW ^SSMI", "XTKS": ".T ^N225",
    "XTSE": ".TO .V ^GSPTSE", "XWAR": ".WA", "XWBO": ".VI", "XBOM": ".BO .NS", "XSHG": ".SS .SZ", "XTAI": ".TW",
}  # fmt: skip
_BY_ENDING = {ending: name for name, endings in EXCHANGES.items() for ending in endings.split()}


def check_calendar(name: str) -> None:
    if name != "auto" and name.upper() not in map(str.upper, exchange_calendars.get_calendar_names()):
        raise InputError(
            f"Unknown calendar {name!r}. Give an exchange's code, such as XNYS, XLON or XETR, or 24/7."
        )


def calendars(bars: pd.DataFrame, setting: str) -> pd.Series:
    """The calendar of each ticker. One that trades on Saturdays, as coins do, trades every day."""
    saturdays = (bars["date"].dt.day_of_week == 5).groupby(bars["ticker"]).mean() > 0.1
    if setting != "auto":
        return pd.Series(setting, saturdays.index)
    endings = saturdays.index.str.upper().str.replace(r".*(?=\.)", "", regex=True)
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
    spelled = {known.upper(): known for known in exchange_calendars.get_calendar_names()}[name.upper()]
    try:
        calendar = exchange_calendars.get_calendar(spelled, start=str(first), end=str(last))
    except ValueError as error:
        raise InputError(f"{error} Upgrade exchange_calendars, or train with --set calendar=24/5.") from None
    return calendar.sessions.to_numpy().astype("datetime64[D]")
