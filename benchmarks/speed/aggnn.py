"""An epoch of the default AGGNN on Ohsumed's training rows: batches, both passes and the optimiser."""

import csv
import gzip
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed import dense
from benchmarks.speed.race import device_of, race
from graphs.aggnn import AGGNN
from graphs.documents import DocumentGraphs

FEATURES, BATCH, ROUNDS = 768, 32, 3


def read(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", newline="") as file:
        return list(csv.DictReader(file))


def main(given: Namespace) -> None:
    rows, device = read(given.folder / "text/ohsumed.csv.gz"), device_of(given.device)
    graphs = DocumentGraphs.build([row["text"].split() for row in rows])
    classes, labels = np.unique([row["label"] for row in rows], return_inverse=True)
    learn = np.random.default_rng(0).permutation(np.flatnonzero([row["split"] == "train" for row in rows]))
    vectors, longest = 0.22 * torch.randn(len(graphs.words), FEATURES, device=device), graphs.sizes.max()
    model = AGGNN(FEATURES, len(classes)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def sparse(documents: np.ndarray) -> Tensor:
        words, _, edges, owners = (torch.from_numpy(one).to(device) for one in graphs.batch(documents))
        return model(vectors.index_select(0, words), edges, owners)

    def padded(documents: np.ndarray) -> Tensor:
        words, joined = (one.to(device) for one in dense.padded(graphs, documents, longest))
        return dense.forward(model, torch.embedding(vectors, words.clamp(min=0)), joined, words >= 0)

    def epoch(logits: Callable[[np.ndarray], Tensor], documents: np.ndarray) -> None:
        for batch in np.array_split(documents, -(-len(documents) // BATCH)):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(
                logits(batch), torch.tensor(labels[batch], device=device)
            ).backward()
            optimizer.step()

    ways = {"Sparse": sparse, "Dense": padded}
    works, samples = (
        {name: partial(epoch, way, some) for name, way in ways.items()} for some in (learn, learn[:96])
    )
    title = f"{len(learn):,} documents of {graphs.sizes.mean():.0f} words, padded to {longest}"
    race(title, works, ROUNDS, device, samples)
