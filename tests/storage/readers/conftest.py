import pytest

from storage.errors import InputError
from storage.readers.options import ReadOptions
from storage.readers.sources import read_sources


@pytest.fixture
def write(tmp_path):
    """Write text or bytes, exactly, to a file in the test's folder."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def read():
    return lambda *sources, **options: read_sources(list(map(str, sources)), ReadOptions(**options))


@pytest.fixture(scope="session")
def refusal(read):
    """The message with which sources are refused."""

    def refusal(*sources, **options):
        with pytest.raises(InputError) as caught:
            read(*sources, **options)
        return str(caught.value)

    return refusal


@pytest.fixture(scope="session")
def cells():
    """Some columns of a reading as tuples, with None for a missing value."""

    def cells(reading, *columns):
        rows = reading.rows[list(columns or ("text", "label"))]
        return list(rows.astype(object).where(rows.notna(), None).itertuples(index=False, name=None))

    return cells
