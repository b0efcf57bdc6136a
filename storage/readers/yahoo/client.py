"""One ticker's finished daily bars, through yfinance, with back-off."""

import atexit
import logging
import os
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from tempfile import mkdtemp
from time import sleep
from typing import Any

import pandas as pd

from storage.readers.prices import COLUMNS, NUMBERS

WAITS = (2, 8, 30)  # seconds before each further try
PATIENCE = 2  # after so many failed tickers in a row, the next get one try each
GIVE_UP = 6  # and after so many, none
SETTLING = pd.Timedelta(minutes=30)  # closing auctions and delayed quotes move a bar after the bell
NO_SUCH_DATA = (400, 404, 422)
DAY = pd.Timedelta(days=1)

log = logging.getLogger("vigil")


class Client:
    """Remembers how many tickers in a row have failed, so that an outage ends a run soon."""

    def __init__(self) -> None:
        self.failures = 0

    def bars(self, symbol: str, start: pd.Timestamp) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The finished bars from `start` on, and the unfinished ones. A dead ticker has neither.

        Raises `ConnectionError` for a fault that may pass.
        """
        if self.failures >= GIVE_UP:
            raise ConnectionError(f"not tried, as {GIVE_UP} tickers in a row had failed")
        waits = list(WAITS if self.failures < PATIENCE else ())
        while True:
            try:
                bars, metadata = _request(symbol, start)
            except ConnectionError as fault:
                if not waits:
                    self.failures += 1
                    raise
                log.warning("%s: %s; trying again in %d s", symbol, fault, waits[0])
                sleep(waits.pop(0))
            else:
                self.failures = 0
                finished = bars["date"] < _first_unfinished_day(metadata)
                return bars[finished], bars[~finished]


def no_bars() -> pd.DataFrame:
    return _typed(pd.DataFrame(columns=COLUMNS))


def now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _typed(bars: pd.DataFrame) -> pd.DataFrame:
    types = {"date": "datetime64[s]", "ticker": "str", **dict.fromkeys(NUMBERS, "float64")}
    return bars[COLUMNS].astype(types).reset_index(drop=True)


def _first_unfinished_day(metadata: Mapping[str, Any]) -> pd.Timestamp:
    """Yahoo does not mark a bar that is still forming, but it names the current or next trading period."""
    local = now().tz_convert(metadata.get("exchangeTimezoneName", "UTC"))
    today = pd.Timestamp(local.date())
    bell = metadata.get("currentTradingPeriod", {}).get("regular", {}).get("end")
    if not isinstance(bell, pd.Timestamp):
        return today
    day = pd.Timestamp((bell - pd.Timedelta(seconds=1)).date())  # a period may end at midnight
    return day if local < bell + SETTLING else max(day + DAY, today)


def _request(symbol: str, start: pd.Timestamp) -> tuple[pd.DataFrame, Mapping[str, Any]]:
    with _yfinance() as yf:
        session = _session(os.getpid())
        session.status = None
        yf.data.YfData.cache_get.cache_clear()  # it keeps error replies too, and a retry would send nothing
        try:
            ticker = yf.Ticker(symbol, session=session)
            bars = ticker.history(start=f"{start:%Y-%m-%d}", auto_adjust=False, actions=True, keepna=True)
            metadata = ticker.get_history_metadata()
        except Exception as error:  # a garbled reply can raise anything from inside the parser
            status, missing = session.status, isinstance(error, yf.exceptions.YFTickerMissingError)
            if status in NO_SUCH_DATA or (status == 200 and missing):
                return no_bars(), {}
            faults = {None: "the connection failed", 200: "the reply could not be read"}
            fault = f"{faults[status]} ({type(error).__name__})" if status in faults else f"status {status}"
            raise ConnectionError(fault) from None
    if bars.empty:
        return no_bars(), {}
    bars = bars.rename(columns=lambda name: name.lower().replace(" ", "_"))
    bars = _typed(bars.assign(date=bars.index.tz_localize(None).normalize(), ticker=symbol))
    return bars[bars["date"] >= start], metadata


@contextmanager
def _yfinance() -> Iterator[Any]:
    """yfinance, raising its errors and otherwise silent. These settings are put back for its other users."""
    logger = logging.getLogger("yfinance")
    with warnings.catch_warnings():
        import yfinance

        warnings.simplefilter("ignore")  # after the import, which adds a filter of its own
        before = yfinance.config.debug.hide_exceptions, logger.disabled
        yfinance.config.debug.hide_exceptions, logger.disabled = False, True
        try:
            yield yfinance
        finally:
            yfinance.config.debug.hide_exceptions, logger.disabled = before


@cache
def _session(process: int) -> Any:
    """A process's connection. Its SQLite caches get a folder of their own, since shared ones lock."""
    import yfinance
    from curl_cffi.requests import Session

    class Watched(Session):
        """Keeps the last chart's status: yfinance raises alike for a delisting and a server's JSON error."""

        status: int | None = None

        def request(self, method: Any, url: str, *args: Any, **kwargs: Any) -> Any:
            if "/finance/chart/" not in url:
                return super().request(method, url, *args, **kwargs)
            self.status = None
            reply = super().request(method, url, *args, **kwargs)
            self.status = reply.status_code
            return reply

    folder = mkdtemp(prefix=f"vigil-yahoo-{process}-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    yfinance.set_tz_cache_location(folder)
    return Watched(impersonate="chrome")
