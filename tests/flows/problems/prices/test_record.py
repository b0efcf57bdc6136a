from datetime import date

import numpy as np
import pandas as pd
import pytest

from flows.problems import problem_of
from flows.problems.base import Period
from storage.records import Entry
from storage.store import Store

PRICES = ["open", "high", "low", "close", "adj_close"]


def lines(desk, origin="live"):
    return {line["horizon"]: line for line in desk.report()["record"] if line["origin"] == origin}


def test_only_the_first_live_forecast_of_a_day_counts_and_none_is_rewritten(desk, walk):
    bars = walk()
    desk.ingest(bars[:-2])
    desk.train()
    [first] = desk.forecast().itertuples()
    original = desk.stored()
    desk.forecast()
    assert len(desk.stored()) == 1
    assert (lines(desk)[1]["scored"], lines(desk)[1]["waiting"]) == (0, 1)

    assert desk.train("lsta-gan", epochs=1, horizon=5)["champion"]
    assert desk.forecast()["q50"][0] != first.q50
    desk.ingest(bars[-2:-1], append=True)
    record, stored = lines(desk), desk.stored()
    assert record[1]["scored"] == 1
    assert record[1]["metrics"]["mae"] == pytest.approx(abs(bars["close"].iloc[-2] - first.q50), rel=1e-5)
    assert (record[5]["scored"], record[5]["waiting"]) == (0, 1)
    pd.testing.assert_frame_equal(stored[stored["version"] == 1].reset_index(drop=True), original)


@pytest.mark.parametrize(
    ("columns", "factor"), [(PRICES, 0.1), (["adj_close"], 0.95)], ids=["split", "dividend"]
)
def test_a_forecast_is_scored_on_the_holders_return(desk, walk, columns, factor):
    bars = walk()
    desk.ingest(bars[:-1])
    desk.train()
    [made] = desk.forecast().itertuples()
    restated = bars.copy()
    restated.loc[restated.index[:-1], columns] *= factor
    restated.loc[restated.index[-1], PRICES] = made.last_close * factor * 1.004
    desk.ingest(restated)
    metrics = lines(desk)[1]["metrics"]
    stored = desk.stored().iloc[0]
    levels, error = stored["levels"][1:-1], np.log(1.004 * made.last_close / stored["quantiles"][1:-1])
    expected = np.maximum(levels * error, (levels - 1) * error).mean() * 10_000
    assert (metrics["pinball_bp"], metrics["coverage90"]) == pytest.approx((expected, 1), rel=1e-5)


@pytest.mark.parametrize(
    ("case", "change"), [("dividend_AAPL", 304.91 - 308.26), ("split_KLAC", 254.54 - 241.164)]
)
def test_real_restatements_are_allowed_for(desk, walk, data, case, change):
    before, after = (
        pd.read_csv(data / f"prices/samples/restated/{case}_{when}.csv", parse_dates=["date"]).assign(
            ticker="X"
        )
        for when in ("before", "after")
    )
    other = walk(until=str(before["date"].max().date())).drop(columns="adj_close")
    desk.ingest(other, before)
    desk.train()
    desk.forecast()
    desk.ingest(after, append=True)
    line = lines(desk)[1]
    assert (line["scored"], line["waiting"], line["without_outcome"]) == (1, 0, 1)  # the other has no new bar
    assert line["naive"]["mae"] == pytest.approx(abs(change), rel=1e-4)


def test_a_history_restated_in_part_is_noticed(desk, walk):
    bars = walk()
    desk.ingest(bars[:-1])
    recent = bars[-10:].copy()
    assert desk.ingest(recent, append=True)["notes"] == []
    recent[PRICES] *= 0.99
    assert "Ingest the whole history" in desk.ingest(recent, append=True)["notes"][0]


@pytest.mark.parametrize("settings", [{}, {"preset": "book"}])
def test_live_replayed_and_backfilled_forecasts_are_kept_apart(desk, walk, settings):
    bars = walk()
    desk.ingest(bars)
    desk.train("lsta-gan", epochs=1, **settings)
    desk.forecast()
    desk.forecast(as_of="2024-06-20")
    store, period = Store(desk.root), Period(date(2024, 6, 24), date(2024, 6, 28))
    version = store.version("job")
    replay = problem_of("prices").replay
    table = replay(store, version, store.blobs.by_role(version.blobs), bars, period, None)
    store.commit_once(Entry(event="forecasts", name="job", number=1, key="week"), table)
    counts = {line["origin"]: (line["scored"], line["waiting"]) for line in desk.report()["record"]}
    assert counts == {"live": (0, 1), "replay": (1, 0), "backfill": (4, 1)}

    nobody = pd.DataFrame({"ticker": ["ZZZ"], "start_date": bars["date"][:1], "end_date": bars["date"][:1]})
    assert len(replay(store, version, store.blobs.by_role(version.blobs), bars, period, nobody)) == 0
