import numpy as np
import torch

from benchmarks.speed import dense
from benchmarks.speed.race import race
from graphs.aggnn import AGGNN
from graphs.documents import DocumentGraphs


def test_the_dense_peer_is_the_same_model():
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    graphs = DocumentGraphs.build([list(map(str, random.integers(30, size=n))) for n in (1, 25, 12)])
    model, vectors, every = AGGNN(6, 3).eval(), torch.randn(len(graphs.words), 6), np.arange(3)
    words, _, edges, owners = map(torch.from_numpy, graphs.batch(every))
    padded, joined = dense.padded(graphs, every, 30)
    torch.testing.assert_close(
        dense.forward(model, vectors[padded], joined, padded >= 0), model(vectors[words], edges, owners)
    )


def test_a_race_takes_turns_and_weighs_tensors(capsys):
    order = []
    works = {size: lambda size=size: order.append(torch.zeros(250_000 * size).nbytes) for size in (2, 7)}
    race("title", works, 3, torch.device("cpu"))
    assert order == 5 * [2e6, 7e6]
    assert [line.split("|")[-2].strip() for line in capsys.readouterr().out.splitlines()[-2:]] == ["2", "7"]
