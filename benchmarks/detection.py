"""mAP of the detectors, and the comparisons of the book's chapters 4 and 5.

python -m benchmarks.detection DATA/images [--parts neu,ships,...] [--only NAME,...]

The folder holds neu-det.zip and ships-yolo.zip. Without a GPU, the comparisons are shrunk.
"""

import argparse
import json
import tempfile
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from benchmarks.command import header, row, vigil

SPLITS = {"train": 1224, "val": 216, "test": 360}
FEW = 300  # training images of a shrunk comparison
BLOCKS = ("none", "se", "cbam", "coordinate", "maf")
COMPACT = {
    "compact": [],
    "plain": ["preset=plain"],
    "no-slicing": ["slicing=false"],
    "no-transformer": ["transformer=false"],
    "neither": ["slicing=false", "transformer=false"],
    "adamw": ["optimizer=adamw"],
}
Runs = dict[str, tuple[str, str, list[str]]]  # by name: a dataset, a model and its settings


def runs(gpu: bool) -> dict[str, Runs]:
    """By part."""
    steel, rcnn = ("neu", []) if gpu else ("neu-few", ["preset=small", "size=128", "epochs=6"])
    forty, brief = ([], []) if gpu else (["epochs=40"], ["size=128", "epochs=20"])
    mixed = {"without": rcnn, "with": [*rcnn, "mixform=4"]}
    return {
        "neu": {
            "compact": ("neu", "compact-detector", []),
            "rcnn": ("neu", "maf-rcnn", [] if gpu else ["preset=small"]),
        },
        "ships": {
            name: ("ships", "compact-detector", [*COMPACT[name], *forty]) for name in ("compact", "plain")
        },
        "ablations": {name: ("ships", "compact-detector", [*own, *brief]) for name, own in COMPACT.items()},
        "blocks": {block: (steel, "maf-rcnn", [*rcnn, f"attention={block}"]) for block in BLOCKS},
        "mixform": {name: (steel, "maf-rcnn", own) for name, own in mixed.items()},
    }


def source(name: str, folder: Path, scratch: Path) -> Path:
    """NEU-DET has no splits of its own, so it is shuffled and cut in the book's sizes."""
    if name == "ships":
        return folder / "ships-yolo.zip"
    with ZipFile(folder / "neu-det.zip") as archive:
        archive.extractall(root := scratch / name)
    images = sorted(root.glob("IMAGES/*"))
    order = np.random.default_rng(0).permutation(len(images))
    (root / "ImageSets").mkdir(exist_ok=True)
    for split, places in zip(SPLITS, np.split(order, np.cumsum(list(SPLITS.values()))[:-1]), strict=True):
        (root / "ImageSets" / f"{split}.txt").write_text("\n".join(images[at].stem for at in places))
    for at in order[FEW : SPLITS["train"]] if name == "neu-few" else ():
        images[at].unlink()
    return root


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", default=(every := ",".join([*runs(False), "federated"])), help=every)
    parser.add_argument("--only", metavar="NAME,...", help="some of the parts' runs")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a folder in which to leave the store")
    given, gpu = parser.parse_args(), torch.cuda.is_available()
    with tempfile.TemporaryDirectory() as temporary:
        scratch, ingested = given.keep or Path(temporary), set()
        store = "--store", scratch / "store"

        def command(verb: str, dataset: str, settings: list[str], *flags: object) -> tuple[dict, list[str]]:
            if dataset not in ingested:
                vigil("ingest", dataset, source(dataset, given.folder, scratch), *store)
                ingested.add(dataset)
            run = vigil(verb, dataset, *flags, *(f"--set={one}" for one in [*settings, *given.set]), *store)
            return json.loads(Path(run.result["report_json"]).read_text()), [
                f"{run.seconds / 60:.0f}",
                f"{run.gigabytes:.1f}",
            ]

        for part in given.parts.split(","):
            if part == "federated":
                sizes = (
                    ["--participants=10", "--rounds=13"] if gpu else ["--participants=3", f"--images={FEW}"]
                )
                found, costs = command("federate", "neu", ["mixform=4"] if gpu else ["preset=small"], *sizes)
                header(
                    "Federated", "Validation", "Test", "0.5 to 0.95", "MB uploaded", "Minutes in all", "GB"
                )
                for arm in found["arms"]:
                    scores = (
                        f"{one:.3f}" for one in (arm["rounds"][-1]["map50"], arm["map50"], arm["map50_95"])
                    )
                    row([arm["name"], *scores, f"{arm['megabytes']:.0f}", *costs])
                continue
            header(
                part,
                "Epochs",
                "Parameters",
                "Validation",
                "Test",
                "Its 95% interval",
                "0.5 to 0.95",
                "Prior",
                "Minutes",
                "GB",
            )
            for name, (dataset, model, settings) in runs(gpu)[part].items():
                if not given.only or name in given.only.split(","):
                    found, costs = command(
                        "train", dataset, settings, "--model", model, "--job", f"{part}-{name}"
                    )
                    row(
                        [
                            name,
                            len(found["curve"]),
                            f"{found['parameters'] / 1e6:.2f}M",
                            *_scores(found),
                            *costs,
                        ]
                    )


def _scores(found: dict) -> list[str]:
    valid, test = found["metrics"]["valid"], found["metrics"]["test"]
    shown = [
        f"{one:.3f}"
        for one in (valid["map50"], test["map50"], test["map50_95"], found["baselines"]["prior"]["map50"])
    ]
    return [
        *shown[:2],
        "{:.3f} to {:.3f}".format(*found["findings"]["test"]["intervals"]["map50"]),
        *shown[2:],
    ]


if __name__ == "__main__":
    main()
