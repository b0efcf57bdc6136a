"""Images as a problem. Heavy imports wait until they are needed, so that an ingest starts at once."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems import model_of, settings_of
from flows.problems.base import Extras, Inputs, Period
from flows.problems.classifier import classification, replay
from flows.problems.classifier.drift import label_drift
from flows.problems.classifier.problem import ClassifierProblem
from flows.problems.images.models import baseline_settings
from flows.problems.images.pictured import ILLUSTRATED, PicturedProblem, name_broken
from flows.problems.images.pictures import stored_pictures
from flows.problems.labelled.stored import FitName
from flows.problems.portable import Portable
from flows.problems.task import Outcome, Task
from storage.blobs import Arrays, Holder
from storage.records import DatasetVersion, ModelVersion
from storage.store import Store

if TYPE_CHECKING:
    from flows.problems.images.fitted import Fitted


class ImageProblem(PicturedProblem, ClassifierProblem):
    kind = "images"
    baseline = "frozen"
    gate_metrics = ("balanced_accuracy", "accuracy", "macro_f1")

    def unlearned(self, store: Store, version: ModelVersion, fit: FitName, rows: pd.DataFrame) -> np.ndarray:
        taught = rows["image"].isin(version.details.get("taught", [])).to_numpy()  # by `extend`
        return super().unlearned(store, version, fit, rows) & ~taught

    def load(self, store: Holder, version: ModelVersion, fit: FitName = "served") -> "Fitted":
        return self.open(version, store.blobs.by_role(version.blobs), fit)

    def open(self, version: ModelVersion, blobs: Mapping[str, Arrays], role: str) -> "Fitted":
        """The trial fit, the served one or the baseline, on a GPU if there is one."""
        from flows.problems.images.fitted import Fitted
        from flows.training.device import pick_device

        name, settings = version.model, settings_of(version)
        if role == self.baseline:
            name, settings = role, baseline_settings(settings)
        return Fitted.load(model_of(self.kind, name), settings, blobs, role).to(pick_device())

    def train(self, task: Task) -> Outcome:
        from flows.problems.images.train import train

        return train(task)

    def extend(self, task: Task, version: ModelVersion, dataset: DatasetVersion, shots: int) -> Outcome:
        from flows.problems.images.fewshot import extend

        return extend(task, version, dataset, shots)

    def report(self, store: Store, version: ModelVersion) -> dict[str, Any]:
        from flows.problems.images.report import report

        return report(store, version)

    def predict(
        self, store: Holder, version: ModelVersion, inputs: Inputs, extras: Extras
    ) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
        """An image that is missing or broken keeps its row, with no prediction."""
        fitted, pictures = self.served(store, version), inputs.values
        chances = np.exp(fitted.log_probabilities(pictures))
        sound = ~np.isnan(chances[:, 0])
        name_broken(pictures, sound)
        rows = classification.predictions(chances, fitted.classes, extras.probabilities)
        rows["prediction"] = rows["prediction"].where(sound)
        if not extras.explain:
            return rows, []

        from flows.problems.images.gallery import illustrate

        return rows, [
            {"row": row.Index + 1, "confidence": row.confidence}
            | illustrate(fitted, pictures[row.Index], row.prediction)
            for row in rows[sound].head(ILLUSTRATED).itertuples()
        ]

    def portable(self, store: Holder, version: ModelVersion) -> Portable | None:
        return self.load(store, version).portable()

    def drift(self, old: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
        found = label_drift(old["label"].dropna(), new["label"].dropna())
        return {"labels": found} if found else {}

    def replay(
        self,
        store: Store,
        version: ModelVersion,
        blobs: Mapping[str, Arrays],
        rows: pd.DataFrame,
        period: Period,
        members: pd.DataFrame | None,
    ) -> pa.Table:
        own = replay.within(rows, period)
        pictures = stored_pictures(store.blobs, own)
        fits = (self.open(version, blobs, role) for role in ("served", self.baseline))
        decided = [
            classification.decide(np.exp(one.log_probabilities(pictures)), one.classes) for one in fits
        ]
        return replay.as_table(own, *decided)


PROBLEM = ImageProblem()
