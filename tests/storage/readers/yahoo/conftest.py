import pytest

from storage.readers.options import ReadOptions
from storage.readers.sources import read_sources
from tests.yahoo_server import YahooServer, sp500_bars


@pytest.fixture(autouse=True)
def yahoo():
    """AAA and BBB, each with the 60 trading days from 2018-10-04 to 2018-12-31."""
    with YahooServer(sp500_bars("AAA", "BBB")) as server:
        yield server


@pytest.fixture
def fetch():
    def fetch(*sources, held=None, **options):
        return read_sources(list(map(str, sources)), ReadOptions(**options), held)

    return fetch
