"""Test accuracy on the book's corpora, and the chapter's ablations on one of them.

python -m benchmarks.text DATA/text [--corpora r8,mr] [--seeds 3] [--ablate r8] [--set preset=best]

The folder holds NAME.csv.gz for each corpus, with the columns text, label and split.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.command import Run, header, row, vigil

ABLATIONS = {
    "AGGNN": [],
    "No attention gate": ["attention_gate=false"],
    "Global pooling": ["pooling=global"],
    "No pooling": ["pooling=none"],
    "Pooling keeps a quarter": ["pooling_ratio=0.25"],
    "One layer": ["layers=1"],
    "Three layers": ["layers=3"],
    "A window of 5": ["window=5"],
}
SCORERS = {"AGGNN": "aggnn", "Linear": "linear", "Encoder": "encoder", "TF-IDF": "tfidf"}
ALONE = ["blend=false", "refit=false"]


def train(folder: Path, corpus: str, seed: int, settings: list[str], store: str) -> Run:
    """The time is from ingest to report."""
    [source] = folder.glob(f"{corpus}.csv*")
    read = vigil("ingest", corpus, source, "--store", store)
    run = vigil("train", corpus, "--seed", seed, *(f"--set={one}" for one in settings), "--store", store)
    return run._replace(seconds=read.seconds + run.seconds)


def corpora(folder: Path, names: list[str], seeds: int, settings: list[str]) -> None:
    header("Corpus", "Served", "Its range", *SCORERS, "First run, s", "Later runs, s", "GB")
    for name in names:
        with tempfile.TemporaryDirectory() as store:  # so that the first run finds nothing cached
            runs = [train(folder, name, seed, settings, store) for seed in range(seeds)]
        served = [100 * run.result["metrics"]["test"]["accuracy"] for run in runs]
        found = [run.result["parts"] | run.result["baselines"] for run in runs]
        others = [
            f"{mean(100 * one[scorer]['accuracy'] for one in found):.2f}" if scorer in found[0] else ""
            for scorer in SCORERS.values()
        ]
        later = round(mean(run.seconds for run in runs[1:])) if seeds > 1 else ""
        costs = round(runs[0].seconds), later, f"{max(run.gigabytes for run in runs):.1f}"
        row([name, f"{mean(served):.2f}", f"{min(served):.2f} to {max(served):.2f}", *others, *costs])


def ablations(folder: Path, name: str, settings: list[str]) -> None:
    header(f"On {name}, alone and not refitted", "Validation", "Test", "Seconds")
    with tempfile.TemporaryDirectory() as store:
        for title, own in ABLATIONS.items():
            run = train(folder, name, 0, [*ALONE, *settings, *own], store)
            scores = (f"{100 * run.result['metrics'][split]['accuracy']:.2f}" for split in ("valid", "test"))
            row([title, *scores, round(run.seconds)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--corpora", default="r8,r52,ohsumed,mr", help="with commas; '' for none")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--ablate", default="r8", metavar="CORPUS", help="'' for none")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    if given.corpora:
        corpora(given.folder, given.corpora.split(","), given.seeds, given.set)
    if given.ablate:
        ablations(given.folder, given.ablate, given.set)


if __name__ == "__main__":
    main()
