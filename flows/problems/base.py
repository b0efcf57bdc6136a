"""What the steps ask of every kind of problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from flows.cluster import Workers
from flows.problems.settings import Model
from storage.blobs import Arrays, Cache, key_of
from storage.errors import InputError
from storage.records import DatasetVersion, Event, ModelVersion, Score
from storage.rows import Rows
from storage.store import Store

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, kw_only=True)
class Task:
    """One request to train."""

    store: Store
    job: str
    dataset: DatasetVersion
    model: Model
    settings: Any
    seed: int = 0
    device: str = "auto"
    as_of: date | None = None
    test_from: date | None = None
    workers: Workers = field(default_factory=Workers)
    features: Cache = field(default_factory=Cache)  # where graphs and windows are kept

    @property
    def rows(self) -> Rows:
        return Rows.of(self.store.root, self.dataset).until(self.as_of)

    def key(self, rows: str) -> str:
        """Equal for tasks that would do the same work, given the fingerprint of their rows."""
        return key_of([rows, self.model.name, asdict(self.settings), self.seed, str(self.test_from)])

    def check_device(self) -> None:
        if self.device not in ("auto", "cpu"):  # these two cannot be wrong, and need no torch to say so
            self.torch_device()

    def torch_device(self) -> "torch.device":
        from flows.training.device import pick_device

        try:
            return pick_device(self.device)
        except ValueError as error:
            raise InputError(str(error)) from None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A challenger, the champion and a baseline, scored on the same rows."""

    metric: str
    higher_is_better: bool
    rows: int
    challenger: float
    champion: float
    baseline: float
    baseline_name: str
    tolerance: float  # in the metric's units


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What training made. Nothing of it is in the store yet."""

    blobs: dict[str, Arrays]  # by role
    scores: list[Score]
    parameters: int
    cutoff: date | None
    details: dict[str, Any]  # whatever the report and later comparisons need
    notes: list[str]
    compare: Callable[[ModelVersion], Comparison | str]  # with a champion; or why that cannot be done
    predictions: pd.DataFrame | None = None  # for rows that the model had not learned from


@dataclass(frozen=True, kw_only=True)
class Identity:
    """How a dataset's rows are known and split."""

    id: str | None = None
    group: str | None = None
    split: tuple[float, ...] = (80, 10, 10)


@dataclass(frozen=True, order=True)
class Period:
    """The days of a backfill that one refit serves. Both ends have data."""

    first: date
    last: date

    def to_json(self) -> dict[str, str]:
        return {"from": str(self.first), "to": str(self.last)}


class Problem(ABC):
    kind: str
    use: str  # the command that puts a version to use
    replays: Event  # the table that holds its backfills

    @abstractmethod
    def merge(
        self, held: pd.DataFrame | None, incoming: pd.DataFrame, identity: Identity, append: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        """The rows of a dataset's next version, and notes on what became of the incoming ones."""

    @abstractmethod
    def summarise(self, rows: pd.DataFrame) -> dict[str, Any]:
        """What `vigil show` says of a dataset."""

    @abstractmethod
    def check(self, task: Task) -> None:
        """Refuse rows that `train` would refuse."""

    @abstractmethod
    def train(self, task: Task) -> Outcome:
        """Fit a model and the baselines, and score them. Bad input is refused before anything is written."""

    @abstractmethod
    def report(self, store: Store, version: ModelVersion) -> dict[str, Any]:
        """This kind's part of a report, as JSON."""

    @abstractmethod
    def evaluate(self, store: Store, version: ModelVersion, dataset: DatasetVersion) -> dict[str, Any]:
        """The `rows`, `metrics` and `notes` of a stored version on other data."""

    @abstractmethod
    def replay_cutoff(self, period: Period) -> date:
        """The last day that the refit for a period of a backfill may know."""

    @abstractmethod
    def replay(
        self,
        version: ModelVersion,
        blobs: Mapping[str, Arrays],
        rows: pd.DataFrame,
        period: Period,
        members: pd.DataFrame | None,
    ) -> pa.Table:
        """What a refit, whose weights are `blobs`, makes of its period. `rows` ends with the period."""

    @abstractmethod
    def replayed(
        self, version: ModelVersion, rows: pd.DataFrame, tables: Mapping[Period, pa.Table]
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """A backfill's rows for people, and its scores in all and for each period."""

    def predict(
        self,
        store: Store,
        version: ModelVersion,
        inputs: Sequence[str],
        *,
        probabilities: bool,
        explain: bool,
    ) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
        """A row for each input, and explanations of the first few if they are asked for."""
        raise NotImplementedError("Only a problem whose use is `predict` has this.")

    def forecast(
        self,
        store: Store,
        version: ModelVersion,
        *,
        as_of: date | None,
        horizon: int | None,
        levels: Sequence[float] | None,
    ) -> tuple[pd.DataFrame, list[str]]:
        """The forecasts, which it also stores, and notes on them."""
        raise NotImplementedError("Only a problem whose use is `forecast` has this.")

    def check_use(self, version: ModelVersion, command: str) -> None:
        if command != self.use:
            raise InputError(f"{version.name} is a {self.kind} job. Run `vigil {self.use} {version.name}`.")


def last_day(rows: pd.DataFrame) -> date | None:
    """The cutoff of some rows; None if they are undated."""
    return rows["date"].max().date() if "date" in rows and rows["date"].notna().any() else None
