"""One package for each kind of data: how to split, prepare, score and explain it, and its models.

Each has `models.py`, a table that imports nothing heavy, and `problem.py`, which defines `PROBLEM`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from flows.problems.settings import Model
from storage.errors import InputError, unknown
from storage.records import ModelVersion

if TYPE_CHECKING:
    from flows.problems.base import Problem

KINDS = ("text", "prices", "images", "boxes", "aspect", "parallel", "plain", "captions")


def problem_of(kind: str) -> "Problem":
    return import_module(f"{__name__}.{kind}.problem").PROBLEM


def models_of(kind: str) -> dict[str, Model]:
    """The models of a kind by name. The first is its default."""
    return {model.name: model for model in import_module(f"{__name__}.{kind}.models").MODELS}


def headline_of(kind: str) -> str:
    """The metric that a kind's results lead with."""
    return import_module(f"{__name__}.{kind}.models").HEADLINE


def model_of(kind: str, name: str | None) -> Model:
    models = models_of(kind)
    if name is None:
        return next(iter(models.values()))
    if name in models:
        return models[name]
    if any(name in models_of(other) for other in KINDS):
        raise InputError(f"The model {name!r} does not learn from {kind}. Choose from: {', '.join(models)}.")
    raise unknown("model", name, models)


def settings_of(version: ModelVersion) -> Any:
    """A stored version's settings. One added since it was trained takes its default."""
    return model_of(version.kind, version.model).settings(**version.settings)
