"""AGGNN as a text model: node features, graphs and the network, wired to the fit loop."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from flows.problems.base import Task
from flows.problems.text.encoder import Encoder
from flows.problems.text.member import Examples, Member
from flows.problems.text.models import AggnnSettings
from flows.problems.text.prepare import choose_recipe, prepare_graphs
from flows.problems.text.vectors import WordVectors, find_source
from flows.training.weights import from_arrays, to_arrays
from graphs.aggnn import AGGNN
from graphs.documents import DocumentGraphs
from graphs.features import ContextualVectors, FixedVectors, FrozenContext, LearnedVectors, NodeFeatures
from graphs.recipe import Recipe
from storage.blobs import Arrays, pack, unpack

NODES_AT_ONCE = 4_000  # when scoring
MOST_LEARNED = 50_000  # words with a learned vector
EPOCHS, TUNING_EPOCHS = 10, 3
BATCH = 32
LEAST_STEPS, MOST_STEPS = 600, 20_000

Collate = Callable[[np.ndarray], tuple[Tensor, ...]]


class Network(nn.Module):
    def __init__(self, features: NodeFeatures, classes: int, settings: AggnnSettings) -> None:
        super().__init__()
        self.features, self.aggnn = features, AGGNN(features.width, classes, settings)

    def collate(self, texts: Sequence[str], graphs: DocumentGraphs) -> Collate:
        """Makes the arguments of `forward` for some of these documents."""
        read = self.features.reader(texts, graphs)

        def collate(documents: np.ndarray) -> tuple[Tensor, ...]:
            words, edge_index, batch = graphs.batch(documents)
            return torch.from_numpy(edge_index), torch.from_numpy(batch), *read(documents, words)

        return collate

    def forward(self, edge_index: Tensor, batch: Tensor, *inputs: Tensor) -> Tensor:
        return self.aggnn(self.features(*inputs), edge_index, batch)

    @torch.no_grad()
    def logits(self, collate: Collate, graphs: DocumentGraphs, documents: np.ndarray) -> Tensor:
        device = self.aggnn.project.weight.device
        runs = graphs.runs(documents, NODES_AT_ONCE)
        return torch.cat([self(*(tensor.to(device) for tensor in collate(run))).cpu() for run in runs])


@dataclass
class GraphMember(Member):
    network: Network
    recipe: Recipe
    vectors: WordVectors | None  # None if they are learned
    curve: Sequence[dict[str, Any]] = ()
    notes: Sequence[str] = ()
    typical_weight = 1.2

    def __post_init__(self) -> None:
        self.parameters = sum(weights.numel() for weights in self.network.parameters())

    @classmethod
    def fit(cls, task: Task, examples: Examples, trial: Any = None) -> Self:
        from flows.training.loop import Lesson, fit

        settings, device = task.settings, task.torch_device()
        if trial:
            vectors, notes = trial.vectors, trial.notes
        else:
            source, note = find_source(settings, device)
            vectors, notes = (WordVectors(lambda: source) if source else None), [note]
        recipe = choose_recipe(task, examples.texts(examples.learn))
        graphs = prepare_graphs(task, recipe)
        # From here on the network is shown only the rows that it may learn from or be checked against.
        shown = np.union1d(examples.learn, examples.check)
        graphs, texts, targets = (
            graphs.take(shown),
            examples.texts(shown),
            torch.from_numpy(examples.targets[shown]),
        )
        learn, known = np.searchsorted(shown, examples.learn), np.searchsorted(shown, examples.known)
        if vectors and settings.context == "none" and not trial:
            vectors.prepare(graphs.words, task.store.cache, task.job)

        torch.manual_seed(task.seed)
        network = Network(
            _new_features(settings, vectors, graphs.take(learn)), len(examples.classes), settings
        )
        collate = network.collate(texts, graphs)

        def validate() -> dict[str, float]:
            logits = network.logits(collate, graphs, known)
            loss = cross_entropy(logits, targets[known], label_smoothing=settings.label_smoothing)
            return {
                "loss": loss.item(),
                "accuracy": (logits.argmax(1) == targets[known]).float().mean().item(),
            }

        lesson = Lesson(
            rows=learn,
            collate=lambda documents: (targets[documents], *collate(documents)),
            loss=lambda batch: cross_entropy(
                network(*batch[1:]), batch[0], label_smoothing=settings.label_smoothing
            ),
            validate=validate if len(known) else None,
            epochs=_epochs(settings, len(learn)),
            batch_size=BATCH,
            rates={"features.encoder.": settings.encoder_learning_rate},
            trial=trial.curve if trial else None,
        )
        curve = fit(network, lesson, settings, seed=task.seed, device=device, title=task.job)
        return cls(network.to(device), recipe, vectors, curve, notes)

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        graphs = self.recipe.graphs(texts)
        logits = self.network.logits(self.network.collate(texts, graphs), graphs, np.arange(len(texts)))
        return logits.log_softmax(1).double().numpy()

    @torch.no_grad()
    def graph(self, text: str) -> dict[str, Any]:
        graphs = self.recipe.graphs([text])
        edge_index, batch, *inputs = self.network.cpu().collate([text], graphs)(np.arange(1))
        kept = self.network.aggnn.encode(self.network.features(*inputs), edge_index, batch)[1]
        return {"words": graphs.words, "edges": graphs.edges.tolist(), "kept": kept.tolist()}

    def save(self, role: str) -> dict[str, Arrays]:
        features = self.network.features
        shape = {
            "recipe": self.recipe.to_json(),
            "width": features.width,
            "classes": self.network.aggnn.head[-1].out_features,
            "vocabulary": features.vocabulary if isinstance(features, LearnedVectors) else None,
        }
        return {
            role: {"shape": pack(shape), **to_arrays(self.network)},
            **(self.vectors.save() if self.vectors else {}),
        }

    @classmethod
    def load(cls, settings: Any, blobs: Mapping[str, Arrays], role: str) -> Self:
        saved = dict(blobs[role])
        shape = unpack(saved.pop("shape"))
        vectors = WordVectors.load(blobs) if "source" in blobs else None
        features = _features(settings, vectors, shape["width"], shape["vocabulary"])
        network = from_arrays(Network(features, shape["classes"], settings), saved)
        return cls(network, Recipe.from_json(shape["recipe"]), vectors)


def _epochs(settings: AggnnSettings, rows: int) -> int:
    """The usual number, with up to five times as many for a small corpus and fewer for a very large one."""
    usual = TUNING_EPOCHS if settings.context == "tuned" else EPOCHS
    steps = math.ceil(rows / (settings.batch_size or BATCH))
    enough = min(math.ceil(LEAST_STEPS / steps), 5 * usual)
    return max(1, min(max(usual, enough), MOST_STEPS // steps))


def _features(
    settings: AggnnSettings, vectors: WordVectors | None, width: int, vocabulary: list[str]
) -> NodeFeatures:
    if vectors is None:
        return LearnedVectors(vocabulary, width)
    if settings.context == "none":
        return FixedVectors(vectors.lookup, width)
    encoder = vectors.source()
    assert isinstance(encoder, Encoder)
    return (
        ContextualVectors(*encoder.open()) if settings.context == "tuned" else FrozenContext(*encoder.frozen)
    )


def _new_features(
    settings: AggnnSettings, vectors: WordVectors | None, training: DocumentGraphs
) -> NodeFeatures:
    counts = np.bincount(training.nodes)  # of the documents that use each word
    # Words of one document alone share a vector, which is how it comes to suit the words never seen.
    common = [
        training.words[at] for at in np.argsort(-counts, kind="stable")[:MOST_LEARNED] if counts[at] > 1
    ]
    fixed = vectors and settings.context == "none"
    width = vectors.lookup(training.words[:1]).shape[1] if vectors and fixed else settings.width
    features = _features(settings, vectors, width, common)
    if isinstance(features, FixedVectors):
        features.centre_on(training.words)
    return features
