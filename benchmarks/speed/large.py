"""The largest data that Vigil is meant for, from ingest to report with the default model."""

import tempfile
from argparse import Namespace
from pathlib import Path

from benchmarks.command import header, row, vigil
from benchmarks.speed import samples

KINDS = {
    "text": (samples.documents, "text/mr.csv.gz", 1_000_000, "rows.csv"),
    "prices": (samples.tickers, "prices/panel100_20y.parquet", 500, "rows.parquet"),
}


def main(given: Namespace) -> None:
    header("Data", "Rows", "Ingest, s", "GB", "Train and report, s", "GB")
    for kind in KINDS.keys() & given.only.split(","):
        make, source, count, name = KINDS[kind]
        with tempfile.TemporaryDirectory() as scratch:
            store = "--store", Path(scratch, "store")
            read = vigil("ingest", "rows", make(given.folder / source, count, Path(scratch, name)), *store)
            runs = read, vigil("train", "rows", *(f"--set={one}" for one in given.set), *store)
        costs = (cell for run in runs for cell in (round(run.seconds), f"{run.gigabytes:.1f}"))
        row([kind, f"{read.result['rows']:,}", *costs])
