"""TF-IDF with a linear SVM: the baseline, and the linear member of a blend."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from flows.problems.task import Task
from flows.problems.text.member import Examples, Member
from storage.blobs import Arrays, pack, unpack
from storage.errors import InputError

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese
_PICTURES = "\u2600-\u27bf\U0001f300-\U0001faff"
# scikit-learn's own pattern, but for scripts without spaces and emoji, where each character is a word.
TOKEN = rf"[{_UNSPACED}{_PICTURES}]|[^\W{_UNSPACED}]{{2,}}"
MOST_TERMS = 1_000_000
MOST_WEIGHTS = 100_000_000  # terms × classes; beyond it the rarest terms are left out


def _vectorizer(**options: Any) -> TfidfVectorizer:
    return TfidfVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), sublinear_tf=True, **options)


def fit_svm(features: Any, targets: np.ndarray, seed: int, class_weight: str | None = None) -> LinearSVC:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")  # many classes, few rows of each
        return LinearSVC(random_state=seed, class_weight=class_weight).fit(features, targets)


class LinearMember(Member):
    typical_weight = 3.0
    class_weight: str | None = None

    def __init__(self, vectorizer: TfidfVectorizer, weights: sparse.csr_array, bias: np.ndarray) -> None:
        self.vectorizer, self.weights, self.bias = vectorizer, weights, bias
        self.parameters = int(weights.nnz + bias.size)

    @classmethod
    def fit(cls, task: Task, examples: Examples, trial: Any = None) -> Self:
        if not any(map(_vectorizer().build_tokenizer(), examples.texts(examples.learn))):
            raise InputError(
                f"No training row of {task.dataset} holds a word. Ingest it again with --text-column."
            )
        return cls.learn(examples, task.seed)

    @classmethod
    def learn(cls, examples: Examples, seed: int) -> Self:
        vectorizer = _vectorizer(max_features=min(MOST_TERMS, MOST_WEIGHTS // len(examples.classes)))
        features = vectorizer.fit_transform(examples.texts(examples.learn))
        svm = fit_svm(features, examples.targets[examples.learn], seed, cls.class_weight)
        return cls(vectorizer, sparse.csr_array(svm.coef_.astype(np.float32)), svm.intercept_)

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        return both_sides((self.vectorizer.transform(texts) @ self.weights.T).toarray() + self.bias)

    def save(self, role: str) -> dict[str, Arrays]:
        parts = {name: getattr(self.weights, name) for name in ("data", "indices", "indptr")}
        terms = pack(self.vectorizer.get_feature_names_out().tolist())
        return {role: {"terms": terms, "idf": self.vectorizer.idf_, "bias": self.bias, **parts}}

    @classmethod
    def load(cls, settings: Any, blobs: Mapping[str, Arrays], role: str) -> Self:
        saved = blobs[role]
        vectorizer = _vectorizer(vocabulary=unpack(saved["terms"]))
        vectorizer.idf_ = saved["idf"]
        shape = len(saved["bias"]), len(saved["idf"])
        weights = sparse.csr_array((saved["data"], saved["indices"], saved["indptr"]), shape)
        return cls(vectorizer, weights, saved["bias"])


class BalancedMember(LinearMember):
    """Every class counts alike. This serves rare classes, and blends better than the baseline does."""

    class_weight = "balanced"


def both_sides(margins: np.ndarray) -> np.ndarray:
    """An SVM gives one margin for two classes. This gives a column for each class."""
    margins = margins.reshape(len(margins), -1)
    return np.hstack([-margins, margins]) / 2 if margins.shape[1] == 1 else margins
