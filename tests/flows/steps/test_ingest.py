import json
import shutil

import pandas as pd
import pytest
from deltalake import DeltaTable
from typer.testing import CliRunner

from flows.cli.app import app
from flows.steps import ingest as step
from flows.steps.export import export_dataset
from storage.errors import InputError
from storage.store import Store
from tests.yahoo_server import YahooServer, sp500_bars

TICKETS = "id,text,label\n1,late parcel,delivery\n2,wrong invoice,billing\n3,lost password,access\n"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def ingest(tmp_path, home):
    def ingest(content, name="data", **options):
        (tmp_path / "source.csv").write_text(content)
        return step.ingest(name, tmp_path / "source.csv", store=home, **options)

    return ingest


@pytest.fixture
def held(home):
    def held(*columns, name="data"):
        rows = export_dataset(name, store=home)[list(columns)]
        return rows.astype(object).where(rows.notna(), None).to_numpy().tolist()

    return held


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stored(home, kind):
    return len(Store(home).table(f"rows/{kind}").read())


def test_a_version_holds_exactly_its_sources_and_never_changes(ingest, held):
    first = ingest(TICKETS)
    second = ingest("id,text,label\n3,lost password,access\n4,new card,billing\n1,late parcel,delivery\n")
    assert [(one["version"], one["rows"], one["changed"]) for one in (first, second)] == [
        (1, 3, True),
        (2, 3, True),
    ]
    assert held("id") == [["3"], ["4"], ["1"]]
    assert held("id", name="data@1") == [["1"], ["2"], ["3"]]


@pytest.mark.parametrize("append", [False, True])
def test_unchanged_content_makes_no_version_and_writes_nothing(ingest, home, append):
    ingest(TICKETS, id="id", split="60/20/20")
    before = contents(home)
    again = ingest(TICKETS.replace("id,", "ID,").replace(",", ";").replace("\n", "\r\n"), append=append)
    assert (again["version"], again["changed"]) == (1, False)
    assert contents(home) == before


def test_an_unchanged_row_is_stored_once(ingest, home):
    ingest(TICKETS)
    ingest(TICKETS + "4,new card,billing\n")
    ingest(TICKETS.replace("access", "billing") + "4,new card,billing\n")
    assert stored(home, "text") == 3 + 1 + 1


def test_an_append_skips_known_inputs_takes_new_labels_and_keeps_repeats(ingest, held):
    ingest("text,label\na,x\nb,x\n")
    result = ingest("text,label,note\nb,y,\nc,x,1\nc,x,2\n", append=True)
    assert held("text", "label", "note") == [
        ["a", "x", None],
        ["b", "y", None],
        ["c", "x", "1"],
        ["c", "x", "2"],
    ]
    assert result["notes"] == ["Rows already held, and not added again: 1. Labels changed: 1."]


def test_an_id_tells_rows_apart_and_later_versions_remember_it(ingest, held):
    ingest(TICKETS, id="ID")
    result = ingest("id,text,label\n1,edited,billing\n9,late parcel,delivery\n", append=True)
    assert held("id", "text", "label")[::3] == [
        ["1", "late parcel", "billing"],
        ["9", "late parcel", "delivery"],
    ]
    assert "known id but another input" in result["notes"][1]


def test_new_shares_say_that_held_rows_stay_put(ingest, held):
    rows = "text,label\n" + "".join(f"note {at},x\n" for at in range(40))
    ingest(rows)
    before = held("split")
    assert "keep their splits" in ingest(rows, split="10/10/80")["notes"][0]
    assert held("split") == before


def test_odd_values_and_column_names_come_back_as_they_went(home, held):
    rows = pd.DataFrame({"text": ["it's \0 «日本»\r\n", "", "NA"], "label": ["007", None, "null"]})
    rows = rows.assign(date=["2024-01-31", None, "1969-12-31"], chunk="c", row="1", extra='{"a": 1}')
    step.ingest("data", rows, store=home)
    others = ["text", "label", "chunk", "row", "extra"]
    assert held(*others) == rows[others].astype(object).where(rows.notna(), None).to_numpy().tolist()
    assert held("date") == [[pd.Timestamp("2024-01-31")], [None], [pd.Timestamp("1969-12-31")]]
    assert not step.ingest("data", rows, store=home)["changed"]


def test_appended_prices_replace_the_same_ticker_and_day(ingest, held, home):
    ingest("date,ticker,close\n2024-01-02,B,5\n2024-01-02,A,10\n2024-01-03,A,11\n")
    ingest("date,ticker,close\n2024-01-03,A,12\n2024-01-04,A,13\n2024-01-02,B,5\n", append=True)
    assert held("ticker", "close") == [["A", 10], ["A", 12], ["A", 13], ["B", 5]]
    assert held("close", name="data@1") == [[10], [11], [5]]
    assert stored(home, "prices") == 5


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("date,close\n2024-01-02,5\n", {}, "holds text, and these sources hold prices"),
        ("date,close\n2024-01-02,-5\n", {"name": "other"}, "row 2"),
        ("date,close\n2024-01-02,5\n", {"name": "other", "split": "60/20/20"}, "not for prices"),
        ("text,label\nx,y\n", {"append": True}, "uses the column 'id'"),
        (TICKETS, {"split": "50/20/20"}, "add up to 100"),
        (TICKETS, {"label_column": "queue"}, "queue"),
        (TICKETS, {"name": "../outside"}, "cannot name a dataset"),
        ("", {}, "source.csv"),
    ],
)
def test_bad_input_changes_nothing(ingest, home, content, options, message):
    ingest(TICKETS, id="id")
    before = contents(home)
    with pytest.raises(InputError, match=message):
        ingest(content, **options)
    assert contents(home) == before


def test_bad_input_makes_no_store(home, tmp_path):
    result = CliRunner().invoke(app, ["ingest", "data", str(tmp_path / "none.csv"), "--store", str(home)])
    assert (result.exit_code, home.exists()) == (2, False)


def test_an_ingest_that_loses_a_race_builds_on_the_winner(ingest, held, home, monkeypatch):
    ingest("text,label\na,x\n")
    write_chunk = step.write_chunk

    def after_a_rival(*arguments):
        monkeypatch.undo()
        step.ingest("data", pd.DataFrame({"text": ["rival"], "label": ["x"]}), append=True, store=home)
        return write_chunk(*arguments)

    monkeypatch.setattr(step, "write_chunk", after_a_rival)
    assert ingest("text,label\nb,x\n", append=True)["version"] == 3
    assert held("text") == [["a"], ["rival"], ["b"]]


def test_a_store_can_be_copied_and_moved(ingest, home, tmp_path):
    ingest(TICKETS)
    rows = export_dataset("data", store=home)
    copy = shutil.copytree(home, tmp_path / "a copy #1", copy_function=shutil.copyfile)
    moved = home.rename(tmp_path / "moved é")
    assert step.ingest("data", rows[:2], store=copy)["version"] == 2
    pd.testing.assert_frame_equal(export_dataset("data@1", store=copy), rows)
    pd.testing.assert_frame_equal(export_dataset("data", store=moved), rows)


def test_a_version_can_be_read_without_vigil(ingest, home):
    ingest(TICKETS)
    ingest("id,text,label\n4,new card,billing\n2,wrong invoice,billing\n")

    catalog, datasets, rows = (
        DeltaTable(home / name).to_pandas(engine="datafusion")
        for name in ("catalog", "datasets", "rows/text")
    )
    entry = catalog.query("event == 'dataset' and name == 'data' and number == 2")
    pieces = entry.merge(datasets, on="run")["pieces"].item()
    addresses = [(piece["chunk"], row) for piece in pieces for row in range(piece["start"], piece["stop"])]
    version = rows.set_index(["chunk", "row"]).loc[addresses]

    assert version["text"].tolist() == ["new card", "wrong invoice"]
    assert version["extra"].map(json.loads).tolist() == [{"id": "4"}, {"id": "2"}]


@pytest.fixture
def yahoo(home):
    with YahooServer(sp500_bars("AAA", "BBB")) as server:
        server.now = "2018-12-27 18:30"
        step.ingest("data", "yahoo:AAA,BBB", store=home)
        yield server


def test_yahoo_adds_new_days_and_stores_only_a_restated_ticker_again(yahoo, home, held):
    assert not step.ingest("data", "yahoo:AAA,BBB", store=home)["changed"]
    before = held("ticker", "adj_close")
    yahoo.now = "2018-12-28 18:30"
    yahoo.bars.loc[yahoo.bars["ticker"] == "BBB", "adj_close"] *= 0.98
    result = step.ingest("data", "yahoo:AAA,BBB", store=home)
    assert (result["version"], result["rows"], stored(home, "prices")) == (2, 2 * 59, 2 * 58 + 1 + 59)
    served = yahoo.bars[yahoo.bars["date"] <= "2018-12-28"]["adj_close"]
    assert [price for [price] in held("adj_close")] == pytest.approx(served.tolist())
    assert held("ticker", "adj_close", name="data@1") == before


def test_a_failed_ticker_gives_status_1_and_the_others_are_stored(yahoo, home):
    yahoo.now = "2018-12-28 18:30"
    yahoo.fail(503, ticker="BBB")
    result = CliRunner().invoke(app, ["ingest", "data", "yahoo:AAA,BBB", "--store", str(home), "--json"])
    assert result.exit_code == 1
    assert "BBB" in json.loads(result.stdout)["failed"][0]
    assert export_dataset("data", store=home)["ticker"].value_counts().to_dict() == {"AAA": 59, "BBB": 58}
