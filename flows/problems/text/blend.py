"""A text classifier: one or more members, whose scores are weighed and turned into probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from flows.problems import model_of
from flows.problems.text.member import Member
from storage.blobs import Arrays, pack, unpack

BASELINE, LINEAR, OPENING = "tfidf", "linear", "encoder"
_COMPANIONS = {
    LINEAR: "flows.problems.text.linear:BalancedMember",
    OPENING: "flows.problems.text.opening:OpeningMember",
}
TEXTS_AT_ONCE = 5_000
PRIOR = 2.0  # how hard a few validation rows must pull to move a weight from its typical value


def member_of(name: str) -> Any:
    """The class of a model in the table, or of a companion in its blend."""
    return resolve_name(_COMPANIONS.get(name) or model_of("text", name).code)


def fit_weights(scores: Sequence[np.ndarray], targets: np.ndarray, typical: Sequence[float]) -> list[float]:
    """The weights w ≥ 0 under which softmax(Σ w · scores) makes `targets` likeliest.

    With one member this is temperature scaling. The prior keeps them finite when every row is right.
    """
    stacked, start = np.stack(scores, -1), np.array(typical) / len(typical)
    rows = np.arange(len(targets))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, pull = log_softmax(stacked @ weights, axis=1), (weights - start) / typical
        slope = np.einsum("rc,rcm->m", np.exp(logs), stacked) - stacked[rows, targets].sum(0)
        return PRIOR * pull @ pull - logs[rows, targets].sum(), slope + 2 * PRIOR * pull / typical

    return minimize(loss, start, jac=True, bounds=[(0, None)] * len(start)).x.tolist()


def weigh(scores: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    """Log-probabilities."""
    return log_softmax(sum(weight * scores[name] for name, weight in weights.items()), axis=1)


@dataclass(frozen=True)
class Blend:
    classes: list[str]
    members: dict[str, Member]  # by the name of their model
    weights: dict[str, float]

    def log_probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """(len(texts), classes)."""
        return weigh(scores_of(self.members, texts, len(self.classes)), self.weights)

    def save(self, fit: str) -> dict[str, Arrays]:
        blobs = {fit: {"blend": pack({"classes": self.classes, "weights": self.weights})}}
        for name, member in self.members.items():
            blobs |= member.save(f"{fit}/{name}")
        return blobs

    @classmethod
    def load(cls, settings: Any, blobs: Mapping[str, Arrays], fit: str) -> Self:
        saved = unpack(blobs[fit]["blend"])
        members = {name: member_of(name).load(settings, blobs, f"{fit}/{name}") for name in saved["weights"]}
        return cls(saved["classes"], members, saved["weights"])


def scores_of(members: Mapping[str, Member], texts: Sequence[str], classes: int) -> dict[str, np.ndarray]:
    runs = [texts[start : start + TEXTS_AT_ONCE] for start in range(0, len(texts), TEXTS_AT_ONCE)]
    return {
        name: np.concatenate([np.empty((0, classes)), *map(member.scores, runs)])
        for name, member in members.items()
    }
