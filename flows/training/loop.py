"""The Lightning loop that fits every network."""

import logging
import math
import signal
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor, nn

from flows.training.config import FitConfig
from flows.training.progress import progress

log = logging.getLogger("vigil")
WARM_UP = 0.15  # share of a one-cycle schedule over which the rate rises


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """What a network learns from."""

    rows: np.ndarray  # the training rows, as `collate` knows them
    collate: Callable[[np.ndarray], Any]  # some rows -> a batch of tensors
    loss: Callable[[Any], Tensor]  # a batch on the network's device -> the loss to descend
    validate: Callable[[], dict[str, float]] | None  # scores on validation rows; the lowest "loss" wins
    epochs: int  # these two apply unless the config sets its own
    batch_size: int
    rates: dict[str, float] = field(default_factory=dict)  # for parameters whose names start with a key
    trial: Sequence[dict[str, Any]] | None = None  # makes this a refit, as long as that curve's best epoch


def fit(
    network: nn.Module, lesson: Lesson, config: FitConfig, *, seed: int, device: torch.device, title: str
) -> list[dict[str, Any]]:
    """Train `network` in place and leave it on the CPU with the weights of its best epoch.

    Returns the learning curve: for each epoch, its `train_loss`, each validation score as `valid_NAME`,
    and whether it is the one `kept`. On a CPU the same network, lesson and seed give the same weights.
    """
    epochs = next(
        (point["epoch"] for point in lesson.trial or () if point["kept"]), config.epochs or lesson.epochs
    )
    batches = _Batches(lesson, config.batch_size or lesson.batch_size, seed)
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with progress(title, epochs * len(batches)) as advance, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on loaders and unused devices
        module = _Fit(network.train(), lesson, config, epochs * len(batches), advance, title)
        trainer = Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            plugins=[LightningEnvironment()],  # one process, even inside a SLURM or MPI job
            max_epochs=epochs,
            gradient_clip_val=1.0,
            barebones=True,
        )
        try:
            trainer.fit(module, batches)
        except SIGTERMException:
            raise SystemExit(128 + signal.SIGTERM) from None  # Lightning would exit with status 0
        except SystemExit:
            if trainer.interrupted:
                raise KeyboardInterrupt from None
            raise
    if module.best is None:
        raise FloatingPointError(f"{title}: the loss is not finite. Try a lower learning_rate.")
    network.cpu().eval().load_state_dict(module.best)
    return [{**point, "kept": point["epoch"] == module.best_epoch} for point in module.curve]


class _Batches:
    """Shuffled batches. Each epoch's order and noise depend on the seed and its number alone."""

    def __init__(self, lesson: Lesson, size: int, seed: int) -> None:
        self.lesson, self.size, self.seed, self.epoch = lesson, size, seed, 0

    def __len__(self) -> int:
        return math.ceil(len(self.lesson.rows) / self.size)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    @property
    def sampler(self) -> "_Batches":
        return self  # where Lightning looks for `set_epoch`

    def __iter__(self) -> Iterator[Any]:
        random = np.random.default_rng([self.seed, self.epoch])
        torch.manual_seed(int(random.integers(2**63)))
        for rows in np.array_split(random.permutation(self.lesson.rows), len(self)):
            yield self.lesson.collate(rows)


class _Fit(LightningModule):
    def __init__(
        self,
        network: nn.Module,
        lesson: Lesson,
        config: FitConfig,
        steps: int,
        advance: Callable[[], None],
        title: str,
    ) -> None:
        super().__init__()
        self.network, self.lesson, self.config = network, lesson, config
        self.steps, self.advance, self.title = steps, advance, title
        self.losses: list[Tensor] = []
        self.curve: list[dict[str, Any]] = []
        self.best: dict[str, Tensor] | None = None
        self.best_epoch, self.best_loss = 0, math.inf

    def configure_optimizers(self) -> Any:
        kind = torch.optim.AdamW if self.config.optimizer == "adamw" else torch.optim.Adam
        by_rate = defaultdict(list)
        for name, parameter in self.network.named_parameters():
            own = (rate for start, rate in self.lesson.rates.items() if name.startswith(start))
            by_rate[next(own, self.config.learning_rate)].append(parameter)
        groups = [{"params": parameters, "lr": rate} for rate, parameters in by_rate.items()]
        optimizer = kind(groups, weight_decay=self.config.weight_decay, fused=True)
        if self.config.schedule == "constant":
            return optimizer
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _one_cycle(step, self.steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def training_step(self, batch: Sequence[Tensor]) -> Tensor:
        loss = self.lesson.loss(batch)
        self.losses.append(loss.detach())
        self.advance()
        return loss

    def on_train_epoch_end(self) -> None:
        epoch = self.current_epoch + 1
        point = {"train_loss": torch.stack(self.losses).mean().item()}
        self.losses.clear()
        if self.lesson.validate:
            self.network.eval()
            with torch.no_grad():
                point |= {f"valid_{name}": value for name, value in self.lesson.validate().items()}
            self.network.train()
        if not all(map(math.isfinite, point.values())):
            self.trainer.should_stop = True
            return
        self.curve.append({"epoch": epoch, **point})
        scores = ", ".join(f"{name.replace('_', ' ')} {value:.4f}" for name, value in point.items())
        log.info("%s: epoch %d of %d, %s", self.title, epoch, self.trainer.max_epochs, scores)
        loss = point.get("valid_loss", -epoch)  # with nothing to validate on, the last epoch is kept
        if loss < self.best_loss:
            self.best_epoch, self.best_loss = epoch, loss
            self.best = {
                name: value.to("cpu", copy=True) for name, value in self.network.state_dict().items()
            }
        self.trainer.should_stop = epoch - self.best_epoch >= self.config.patience


def _one_cycle(step: int, steps: int) -> float:
    """The share of the peak rate: a linear rise, then half a cosine down to nothing."""
    rise = math.ceil(WARM_UP * steps)
    if step < rise:
        return (step + 1) / rise
    return (1 + math.cos(math.pi * (step + 1 - rise) / (steps + 1 - rise))) / 2
