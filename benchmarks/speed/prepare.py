"""The part of `vigil train` that Dask does, alone: python -m benchmarks.speed.prepare STORE DATASET"""

import sys
from dataclasses import replace
from typing import Any

SIDE = 128  # of images


def task_for(store: str, dataset: str, workers: Any) -> Any:
    """With no cache."""
    from flows.steps.train import plan
    from storage.blobs import Cache
    from storage.store import Store

    return replace(plan(Store(store), dataset), workers=workers, features=Cache())


def prepare(task: Any) -> int:
    """Returns how many graphs, windows or images were made."""
    from flows.problems.images.pictures import prepare_pixels
    from flows.problems.prices.panel import Panel
    from flows.problems.text.prepare import choose_recipe, prepare_graphs

    rows = task.rows.read()
    if task.dataset.kind == "text":
        return len(prepare_graphs(task, choose_recipe(task, rows["text"].tolist())))
    if task.dataset.kind == "prices":
        return len(Panel.prepare(task, rows))
    return len(prepare_pixels(task, rows, (SIDE, SIDE)))


if __name__ == "__main__":
    from flows.cluster import Cluster

    with Cluster() as cluster:
        print(prepare(task_for(*sys.argv[1:], cluster)))
