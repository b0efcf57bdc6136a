import pytest

from storage.errors import InputError
from storage.readers.membership import read_membership
from storage.readers.options import ReadOptions


@pytest.fixture
def stays(write):
    def stays(content):
        rows = read_membership(str(write("members.csv", content)), ReadOptions())
        return rows.astype("str").fillna("").to_numpy().tolist()

    return stays


@pytest.mark.parametrize(
    "content",
    [
        "ticker,start_date,end_date\nBRK.B,2010-02-16,\nAAL,1996-01-02,1997-01-15\nAAL,2015-03-23,\n",
        "Members\n\nSymbol;Added;Removed\nbrk-b ;16.02.2010;\nAAL;02.01.1996;15.01.1997\nAAL;23.03.2015;\n",
        "ticker,from,to\nBRK.B,2/16/2010,\nAAL.,1/2/1996,1/15/1997\nAAL,3/23/2015,\n",
    ],
)
def test_a_row_for_each_stay_in_one_spelling(stays, content):
    assert stays(content) == [
        ["BRK-B", "2010-02-16", ""],
        ["AAL", "1996-01-02", "1997-01-15"],
        ["AAL", "2015-03-23", ""],
    ]


def test_an_index_that_nobody_has_left(stays):
    assert stays("ticker,start,end\nA,2000-06-05,\n") == [["A", "2000-06-05", ""]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ticker,start_date\nA,2000-06-05\n", "needs the columns"),
        ("ticker,start,end\n", "has no rows"),
        ("ticker,start,end\n,2000-06-05,\n", "row 2.*ticker is missing"),
        ("ticker,start,end\nA,,2000-06-05\n", "row 2.*start is missing"),
        ("ticker,start,end\nA,2000-06-05,1999-01-04\n", "row 2.*before the start"),
        ("ticker,start,end\nA,2000-06-05,soon\n", "row 2.*'soon'"),
    ],
)
def test_what_is_no_stay_is_refused(stays, content, message):
    with pytest.raises(InputError, match=message):
        stays(content)
