"""The attention cells beside plain ones, and attention beside none, each under the same budget.

python -m benchmarks.sequences DATA [--parts mnist,ptb,...] [--only rau,lstm] [--fashion DIR]

DATA holds text/ and images/. Fashion-MNIST's four IDX files are in --fashion.
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.command import header, row, vigil

Runs = dict[str, tuple[str, list[str]]]  # by name: a model and its settings
SOURCES = {
    "mnist": ["images/mnist.zip"],
    "imdb": ["text/imdb_10k.csv.bz2"],
    "restaurant": ["text/semeval14_restaurant.csv.gz"],
    "laptop": ["text/semeval14_laptop.csv.gz"],
    "twitter": ["text/twitter_dong.csv.gz"],
    "ptb": [f"text/ptb.{split}.txt.gz" for split in ("train", "valid", "test")],
    "multi30k": ["text/multi30k_de_en.csv.gz"],
    "flickr": ["images/flickr8k-subset.zip"],
}


def cells(*names: str) -> Runs:
    return {name: (name, []) for name in names}


def runs(gpu: bool) -> dict[str, Runs]:
    """By part."""
    aspects = {
        **cells("am-lstm", "lstm"),
        "atae": ("lstm", ["preset=atae"]),
        "co-attention": ("am-lstm", ["attention=co-attention"]),
    }
    sizes = ("small", "medium") if gpu else ("small",)
    return {
        "mnist": {
            **cells("rau", "am-lstm", "lstm", "gru"),
            "bi-lstm": ("lstm", ["bidirectional=true"]),
            **{reading: ("rau", [f"reading={reading}"]) for reading in ("glimpses", "soft-glimpses")},
        },
        "fashion": cells("rau", "am-lstm", "lstm"),
        "imdb": cells("rau", "lstm", "han"),
        **dict.fromkeys(("restaurant", "laptop", "twitter"), aspects),
        "ptb": {
            **{f"{cell}-{size}": (cell, [f"preset={size}"]) for size in sizes for cell in ("rau", "lstm")},
            **cells("rau", "lstm"),
        },
        "multi30k": {**cells("seq2seq", "transformer"), "no-attention": ("seq2seq", ["attention=none"])},
        "flickr": {
            "soft": ("captioner", []),
            "hard": ("captioner", ["preset=hard"]),
            "no-attention": ("captioner", ["attention=none"]),
        },
    }


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), metavar="DIR"
    )
    parser.add_argument("--parts", default=(every := ",".join(runs(False))), help=every)
    parser.add_argument("--only", metavar="NAME,...", help="some of the parts' runs")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a folder in which to leave the store")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        store = "--store", (given.keep or Path(temporary)) / "store"
        for part in given.parts.split(","):
            sources = [given.fashion] if part == "fashion" else [given.folder / one for one in SOURCES[part]]
            read = vigil("ingest", part, *sources, *store)
            title = f"{part}, ingested in {read.seconds:.0f} s"
            header(title, "Epochs", "Validation", "Test", "Its 95% interval", "Baselines", "Minutes", "GB")
            for name, (model, settings) in runs(torch.cuda.is_available())[part].items():
                if not given.only or name in given.only.split(","):
                    flags = (f"--set={one}" for one in [*settings, *given.set])
                    run = vigil("train", part, "--model", model, "--job", f"{part}-{name}", *flags, *store)
                    found = json.loads(Path(run.result["report_json"]).read_text())
                    row(
                        [
                            name,
                            len(found["curve"]),
                            *_scores(found),
                            f"{run.seconds / 60:.1f}",
                            f"{run.gigabytes:.1f}",
                        ]
                    )


def _scores(found: dict) -> list[str]:
    """Accuracy is in per cent."""
    metric, scale = ("accuracy", 100) if "intervals" in found else (found["metric"], 1)
    low, high = (found if scale > 1 else found["findings"]["test"])["intervals"][metric]
    return [
        *(f"{scale * found['metrics'][split][metric]:.2f}" for split in ("valid", "test")),
        f"{scale * low:.1f} to {scale * high:.1f}",
        ", ".join(f"{name} {scale * own[metric]:.2f}" for name, own in found["baselines"].items()),
    ]


if __name__ == "__main__":
    main()
