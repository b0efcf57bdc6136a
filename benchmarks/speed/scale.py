"""Each step as a command of its own, at the usual size and at ten times that."""

import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from benchmarks.command import Run, header, measured, row, vigil
from benchmarks.speed import samples

KINDS = {  # how the data is made, from what, its usual size, and the model that predicts
    "text": (samples.documents, "text/r8.csv.gz", 7_500, ".csv", ["vectors=learned", "epochs=1"]),
    "prices": (samples.tickers, "prices/panel100_20y.parquet", 50, ".parquet", ["epochs=1"]),
    "images": (samples.images, "images/brain-tumor-mri.zip", 320, "", ["size=128"]),
}


def steps(kind: str, source: Path, store: Path, first: bool) -> dict[str, Run]:
    """The larger data replaces the usual as the dataset that the job forecasts from."""
    here = "--store", store
    runs = {"ingest": vigil("ingest", f"rows-{first}", source, *here)}
    runs["prepare"] = measured([sys.executable, "-m", "benchmarks.speed.prepare", store, f"rows-{first}"])
    if first or kind == "prices":
        vigil("ingest", "served", source, *here)
    if first:
        settings = [f"--set={one}" for one in [*KINDS[kind][4], *["refit=false"] * (kind == "text")]]
        vigil("train", "served", "--job", "job", *settings, *["--model=frozen"] * (kind == "images"), *here)
    use = ["forecast", "job"] if kind == "prices" else ["predict", "job", source]
    runs["predict"] = vigil(*use, "--out", store.with_name("out.csv"), *here, as_json=False)
    return runs


def main(given: Namespace) -> None:
    header("Data", "Step", "Seconds", "At ten times", "Ratio", "GB", "At ten times", "Ratio")
    for kind in given.only.split(","):
        make, source, size, ending, _ = KINDS[kind]
        with tempfile.TemporaryDirectory() as scratch:
            usual, large = (
                steps(
                    kind,
                    make(given.folder / source, count, Path(scratch, f"{count}{ending}")),
                    Path(scratch, "store"),
                    count == size,
                )
                for count in (size, 10 * size)
            )
        for step, one in usual.items():
            pairs = (one.seconds, large[step].seconds), (one.gigabytes, large[step].gigabytes)
            row([f"{kind}, {size:,}", step, *(f"{value:.2f}" for a, b in pairs for value in (a, b, b / a))])
