"""Checking that a task can run where it is being sent."""

from functools import partial

from flows.cluster import Workers
from flows.problems.task import Task
from storage.errors import InputError
from storage.store import Store


def check_workers(workers: Workers, task: Task) -> None:
    if task.device not in (("auto", "cpu", "gpu", "cuda") if workers.address else ("auto", "cpu")):
        task.torch_device()  # the others cannot be wrong, and need no torch to say so
    found = workers.on_each(partial(_sees, str(task.store.root), task.dataset.run))
    if blind := [address for address, sees in found.items() if not sees]:
        raise InputError(
            f"The worker at {blind[0]} cannot see the store {task.store.root}. "
            "Mount it there under the same path, or keep the store on S3."
        )


def _sees(location: str, run: str) -> bool:
    return any(entry.run == run for entry in Store(location).catalog.entries("dataset"))
