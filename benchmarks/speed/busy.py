"""Whole runs on the first GPU, while nvidia-smi samples how busy it is."""

import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import mean

from benchmarks.command import header, row, vigil

RUNS = {
    "AGGNN on R8": ("text/r8.csv.gz", []),
    "LSTA-GAN on the broad panel": ("prices/panel_broad_5y.parquet", []),
    "An epoch of DPMAN on brain MRI": ("images/brain-tumor-mri.zip", ["--set=epochs=1"]),
}
WATCH = [
    "nvidia-smi",
    "--id=0",
    "--query-gpu=utilization.gpu",
    "--format=csv,noheader,nounits",
    "--loop-ms=200",
]


def main(given: Namespace) -> None:
    header("Run", "Seconds", "The GPU is busy")
    for title, (source, settings) in RUNS.items():
        with tempfile.TemporaryDirectory() as scratch, Path(scratch, "shares").open("w+") as shares:
            store = "--store", Path(scratch, "store")
            vigil("ingest", "rows", given.folder / source, *store)
            with subprocess.Popen(WATCH, stdout=shares) as watch:
                try:
                    run = vigil("train", "rows", "--device=cuda", *settings, *store)
                finally:
                    watch.terminate()
            shares.seek(0)
            row([title, round(run.seconds), f"{mean(map(int, shares.read().split())):.0f}%"])
