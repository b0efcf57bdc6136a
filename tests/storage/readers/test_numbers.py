import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.errors import InputError
from storage.readers.numbers import read_numbers
from storage.readers.options import ReadOptions
from storage.readers.table import Table


def numbers(values, decimal=None):
    table = Table("a.csv", pd.DataFrame({"x": values}, index=range(2, len(values) + 2)), decimal=None)
    return read_numbers(table, ["x"], ReadOptions(decimal=decimal))["x"].fillna(-1).tolist()


@given(
    cents=st.lists(st.integers(1, 10**12), min_size=1, max_size=5),
    marks=st.sampled_from([",.", ".,", "\u00a0,", "'."]),
    currency=st.sampled_from(["{}", "${}", "{} €"]),
)
def test_every_convention_gives_the_same_number(cents, marks, currency):
    written = [currency.format(f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks))) for cent in cents]
    assert numbers(written) == [cent / 100 for cent in cents]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_are_read_to_the_last_bit(values):
    assert numbers(list(map(repr, values)), decimal=".") == values


def test_suffixes_lakhs_and_missing_values():
    written = ["77.03M", "1.1K", "2B", "12,34,567", "null", "", "-"]
    assert numbers(written) == [77_030_000, 1100, 2e9, 1_234_567, -1, -1, -1]


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_before_three_digits_needs_another_row_or_a_flag(mark):
    with pytest.raises(InputError, match=r"row 3.*--decimal"):
        numbers(["7", f"1{mark}234"])
    assert numbers([f"1{mark}234"], decimal=mark) == [1.234]
    assert numbers([f"1{mark}234"], decimal=".,".replace(mark, "")) == [1234]
    assert numbers([f"1{mark}234"] * 200 + [f"1{mark}5"])[0] == 1.234


@pytest.mark.parametrize("bad", ["1,5", "about 3", "#DIV/0!", "inf", "1e999", "1.2.3", "5%"])
def test_an_unreadable_number_is_named_with_its_row(bad):
    with pytest.raises(InputError, match=f"a.csv, row 4, column 'x': '{bad}' is not a"):
        numbers(["1.5", "2.5", bad])
