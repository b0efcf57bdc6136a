"""The default forecaster beside its baselines, and the time that a night, a backfill and the demo take.

python -m benchmarks.prices DATA/prices [scores] [night] [backfill] [demo]

The folder holds sp500_index.csv, panel100_20y.parquet and panel_broad_5y.parquet.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.command import Run, header, row, vigil

PANEL, BROAD = "panel100_20y.parquet", "panel_broad_5y.parquet"
TEST_FROM = "2021-09-13"
SCORED = [("sp500_index.csv", 1), (PANEL, 1), (PANEL, 5), (PANEL, 20), (BROAD, 1)]
PROJECT = """\
store = "store"
datasets.broad.sources = ["broad.parquet"]
jobs.next-day.dataset = "broad"
"""


def scores(folder: Path, scratch: Path) -> None:
    header("Data", "Horizon", "LSTA-GAN", "GARCH", "Linear", "Naive", "coverage90", "mae_vs_naive", "Seconds")
    for name, horizon in SCORED:
        dataset, store = Path(name).stem, ("--store", scratch / "store")
        vigil("ingest", dataset, folder / name, *store)
        split = ["--test-from", TEST_FROM] * (name == PANEL)
        run = vigil("train", dataset, f"--set=horizon={horizon}", *split, *store)
        own = run.result["metrics"]["test"]
        rivals = [run.result["baselines"][rival] for rival in ("garch", "linear", "naive")]
        losses = [f"{one['pinball_bp']:.2f}" for one in (own, *rivals)]
        shares = [f"{own[metric]:.3f}" for metric in ("coverage90", "mae_vs_naive")]
        row([dataset, horizon, *losses, *shares, round(run.seconds)])


def night(folder: Path, scratch: Path) -> None:
    """The night after a first one, with one more day in the file."""
    import pandas as pd

    bars, project = pd.read_parquet(folder / BROAD), scratch / "vigil.toml"
    project.write_text(PROJECT)
    for rows in (bars[bars["date"] < bars["date"].max()], bars):
        rows.to_parquet(scratch / "broad.parquet")
        run = vigil("nightly", "--config", project)
    _timed(f"A night on {bars['ticker'].nunique()} tickers", run)


def backfill(folder: Path, scratch: Path) -> None:
    store = "--store", scratch / "store"
    vigil("ingest", "panel", folder / PANEL, *store)
    vigil("train", "panel", "--job", "next-day", *store)
    span = "--from", "2022-01-01", "--to", "2024-12-31", "--refit", "year"
    _timed("A backfill of 2022 to 2024", run := vigil("backfill", "next-day", *span, *store))
    print(run.result["metrics"], run.result["baselines"], sep="\n")


def demo(_: Path, scratch: Path) -> None:
    _timed("The demo", vigil("demo", scratch / "demo"))


def _timed(title: str, run: Run) -> None:
    header("", "Seconds", "GB")
    row([title, round(run.seconds), f"{run.gigabytes:.1f}"])


def main() -> None:
    trials = {trial.__name__: trial for trial in (scores, night, backfill, demo)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("trials", nargs="*", help="by default, all of them")
    given = parser.parse_args()
    for name in given.trials or trials:
        with tempfile.TemporaryDirectory() as scratch:
            trials[name](given.folder, Path(scratch))


if __name__ == "__main__":
    main()
