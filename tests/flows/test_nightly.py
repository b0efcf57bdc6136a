import json
import signal
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pandas as pd
import pytest

from benchmarks.durability import tickets
from flows.nightly import night, nightly
from flows.steps.champions import rollback
from flows.timetable import Timetable
from storage.store import Store
from tests.processes import program, running, wait_for
from tests.yahoo_server import YahooServer, sp500_bars

pytestmark = pytest.mark.usefixtures("prefect_api")
TEXT = """
[datasets.tickets]
sources = ["tickets.csv"]
id = "id"
[jobs.routing]
dataset = "tickets"
"""
LINEAR = TEXT + 'model = "tfidf"\n'
PRICES = """
[datasets.index]
sources = ["index.csv"]
[jobs.next-day]
dataset = "index"
"""
BARS = sp500_bars("SPX", days=300)


@pytest.fixture
def project(tmp_path):
    """Writes a project beside its two files, and gives its path."""
    tickets(0, 100).to_csv(tmp_path / "tickets.csv", index=False)
    BARS.to_csv(tmp_path / "index.csv", index=False)

    def write(text):
        (tmp_path / "vigil.toml").write_text(f'store = "store"\nretry_delay = 0\n{text}')
        return tmp_path / "vigil.toml"

    return write


@pytest.fixture
def web(monkeypatch):
    """Fails its first request, then serves tickets and keeps what is posted."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.gets += 1
            self.send_response(503 if self.server.gets == 1 else 200)
            self.end_headers()
            self.wfile.write(tickets(0, 100).to_csv(index=False).encode())

        def do_POST(self):
            self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200 if self.path == "/hook/hunter2" else 404)
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.gets, server.posts, server.host = 0, [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def asked(api, what):
    return httpx.post(f"{api}/{what}/filter", json={}, trust_env=False).json()


def test_a_night_trains_forecasts_and_reports_and_a_second_adds_nothing(project, home, prefect_api):
    config = project(f'{TEXT}settings = {{ vectors = "learned", epochs = 2 }}{PRICES}settings.epochs = 1')
    routing, forecaster = (first := nightly(config))["jobs"]
    assert first["failed"] == []
    assert [(job["model"], job["trained"], job["serving"]) for job in first["jobs"]] == [
        ("aggnn", True, 1),
        ("lsta-gan", True, 1),
    ]
    assert "Confusion matrix" in Path(routing["report"]).read_text()
    [row] = pd.read_csv(forecaster["forecast"]).itertuples()
    assert (row.as_of, row.target_date) == ("2018-12-31", "2019-01-02")
    assert {path.name for path in (home / "cache").iterdir() if contents(path)} == {"graphs", "windows"}
    assert any("routing@1" in artifact["data"] for artifact in asked(prefect_api, "artifacts"))

    before, again = contents(home), nightly(config)
    assert [job["trained"] for job in again["jobs"]] == [False, False]
    assert contents(home) == before


def test_a_failed_source_leaves_the_others_running_and_the_champion_in_service(project, tmp_path, web):
    config = project(f'webhook = "http://{web.host}/hook/hunter2"{LINEAR}{PRICES}model = "garch"')
    nightly(config)
    BARS.assign(close=-1).to_csv(tmp_path / "index.csv", index=False)
    tickets(0, 110).to_csv(tmp_path / "tickets.csv", index=False)
    summary = nightly(config)
    [fault] = summary["failed"]
    assert fault.startswith("ingest index: ") and "index.csv, row 2" in fault
    assert [(job["trained"], job["serving"]) for job in summary["jobs"]] == [(True, 2), (False, 1)]
    assert Path(summary["jobs"][1]["forecast"]).exists()
    assert [post["failed"] for post in web.posts] == [[], [fault]]
    assert "partly failed" in web.posts[1]["text"]


def test_a_passing_fault_is_retried_and_no_secret_is_kept(project, home, web, prefect_api, caplog):
    source = f"http://ann:hunter2@{web.host}/tickets.csv?token=hunter2"
    config = project(f'webhook = "http://{web.host}/hunter2"' + LINEAR.replace("tickets.csv", source))
    with caplog.at_level("INFO", "vigil"):
        summary = nightly(config)
    assert (web.gets, len(web.posts), summary["jobs"][0]["serving"]) == (2, 3, 1)
    assert summary["failed"] == ["webhook: It answered with status 404."]
    told = [summary, caplog.text, contents(home), *(asked(prefect_api, one) for one in ("logs", "flow_runs"))]
    assert "status 503" in caplog.text and "hunter2" not in str(told)


def test_predictions_are_stored_once_and_scored_when_their_labels_arrive(project, tmp_path):
    inbox = tickets(100, 10)
    inbox.drop(columns="label").to_csv(tmp_path / "inbox.csv", index=False)
    config = project(f'{LINEAR}classify = ["inbox.csv"]')
    [job] = nightly(config)["jobs"]
    assert pd.read_csv(job["predictions"])["prediction"].tolist() == inbox["label"].tolist()
    assert job["newly_predicted"] == 10

    arrived = tickets(0, 104)
    arrived.loc[103, "label"] = "legal"
    arrived.to_csv(tmp_path / "tickets.csv", index=False)
    [job] = nightly(config)["jobs"]
    record = json.loads(Path(job["report_json"]).read_text())["record"]
    assert job["newly_predicted"] == 0
    assert (record["predicted"], record["scored"], record["metrics"]["accuracy"]) == (10, 4, 0.75)


def test_a_rollback_holds_through_the_next_night(project, home, tmp_path):
    config, serving = project(LINEAR), []
    for rows in (100, 101, 102):
        tickets(0, rows).to_csv(tmp_path / "tickets.csv", index=False)
        serving.append(nightly(config)["jobs"][0]["serving"])
        if rows == 101:
            rollback("routing", store=home)
    assert serving == [1, 2, 1]


def test_after_downtime_it_makes_up_for_each_missed_night_in_order(project, home, monkeypatch):
    text = 'schedule.cron = "30 18 * * 1-5"' + PRICES.replace("index.csv", "yahoo:AAA") + 'model = "garch"'
    config = project(text)
    with YahooServer(sp500_bars("AAA", days=300)) as yahoo:
        for day in (20, 27):
            yahoo.now = f"2018-12-{day} 18:30"
            monkeypatch.setattr(Timetable, "now", lambda _: pd.Timestamp(yahoo.now, tz="UTC").to_pydatetime())
            monkeypatch.setattr("flows.orchestration.show_log", lambda: None)
            [job] = night(str(config), scheduled=True)["jobs"]
    assert job["made_up"] == ["2018-12-21", "2018-12-24", "2018-12-26"]
    assert [one.cutoff for one in Store(home).versions("next-day")] == [
        date(2018, 12, day) for day in (20, 21, 24, 26, 27)
    ]
    stored = Store(home).table("forecasts").read().to_pandas().sort_values("as_of")
    assert stored["origin"].tolist() == ["live", "replay", "replay", "replay", "live"]


def test_a_killed_night_leaves_no_lock_and_resumes_from_its_checkpoint(project, home, tmp_path, fit, caplog):
    settings = {"epochs": 40, "patience": 40}
    config = project(f"{PRICES}settings = {{ epochs = 40, patience = 40 }}")
    with running(program("vigil", "nightly"), tmp_path) as process:
        wait_for(lambda: "epoch 2 of 40" in process.said(), process)
        process.send_signal(signal.SIGKILL)
    assert not Store(home).versions("next-day")
    with caplog.at_level("INFO", "vigil"):
        assert nightly(config)["failed"] == []
    assert "resuming after epoch" in caplog.text
    fit(home, "index", "lsta-gan", settings=settings)
    assert Store(home).version("next-day").blobs == Store(home).version("job").blobs


def test_two_nights_never_overlap(project, home, tmp_path):
    project(LINEAR.replace("tickets.csv", "missing.csv"))
    with Store(home).lock("night"), running(program("vigil", "nightly"), tmp_path) as process:
        wait_for(lambda: "Waiting for another run" in process.said(), process)
        assert "Reading tickets" not in process.said()


def test_a_slow_job_does_not_hold_up_anothers_forecast(project, home, tmp_path):
    slow = '[jobs.slow]\ndataset = "index"\nsettings = { epochs = 100000, patience = 100000 }'
    project(f'{slow}{PRICES}model = "garch"')
    with running(program("vigil", "nightly"), tmp_path) as process:
        wait_for((home / "reports/next-day/forecast-2018-12-31.csv").exists, process)
        wait_for(lambda: "slow: epoch" in process.said(), process)
        assert not Store(home).versions("slow")
