"""Whether new documents differ from those that a version learned from."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from flows.problems.base import drift_measure
from graphs.tokens import tokenize

LEAST_ROWS = 20
SAMPLE = 20_000  # documents
LABEL_SHIFT = 0.1  # the share of labels that would have to change to match the old mixture
NEW_WORDS = 0.05  # the share of words never seen, above the usual one
DRAWS = 1_000


def drift(old: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
    measures = {"labels": _labels(old["label"].dropna(), new["label"].dropna())}
    measures["vocabulary"] = _vocabulary(old["text"].tail(SAMPLE), new["text"].tail(SAMPLE))
    return {name: measure for name, measure in measures.items() if measure}


def _labels(old: pd.Series, new: pd.Series) -> dict[str, Any] | None:
    """The total variation distance. Its limit is raised to what chance gives one time in a hundred."""
    if len(new) < LEAST_ROWS or old.empty:
        return None
    shares = pd.DataFrame({"old": old.value_counts(normalize=True), "new": new.value_counts(normalize=True)})
    shares, random = shares.fillna(0), np.random.default_rng(0)
    first, second = (random.multinomial(len(side), shares["old"], DRAWS) / len(side) for side in (old, new))
    chance = np.quantile(np.abs(first - second).sum(1) / 2, 0.99)
    change = shares["new"] - shares["old"]
    risen = change.idxmax()
    says = (
        f"{change.abs().sum() / 2:.0%} of the new labels would have to change to match the old mixture. "
        f"{risen} rose most, from {shares['old'][risen]:.0%} to {shares['new'][risen]:.0%}."
    )
    return drift_measure(change.abs().sum() / 2, max(LABEL_SHIFT, chance), says)


def _vocabulary(old: pd.Series, new: pd.Series) -> dict[str, Any] | None:
    """The share of a document's words that no old one has, less that of an old one among the others."""
    before, after = ([set(tokenize(text)) for text in texts.drop_duplicates()] for texts in (old, new))
    before, after = list(filter(None, before)), list(filter(None, after))
    if min(len(before), len(after)) < LEAST_ROWS:
        return None
    uses = Counter(word for words in before for word in words)
    usual = np.mean([np.mean([uses[word] == 1 for word in words]) for words in before])
    unseen = np.array([np.mean([word not in uses for word in words]) for words in after])
    fresh = Counter(word for words in after for word in sorted(words) if word not in uses)
    says = f"{unseen.mean():.1%} of a new document's words were never seen, against a usual {usual:.1%}."
    if fresh:
        says += f" The commonest: {', '.join(word for word, _ in fresh.most_common(5))}."
    chance = 2.33 * unseen.std() / np.sqrt(len(unseen))
    return drift_measure(unseen.mean() - usual, max(NEW_WORDS, chance), says)
