"""Dask workers, on which features are prepared partition by partition."""

import logging
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self, TypeVar

from flows.training.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 8
_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",  # a long import is no cause for a warning
}


class Workers:
    """Runs functions in this process. It stands in for a cluster inside a task that is already on one."""

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
        """`function` of each item, in order. It may be run twice on an item, so it must not mind that."""
        return [function(item) for item in items]


class Cluster(Workers):
    """Worker processes on this machine, started on first use and listening on loopback alone."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._client: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
        return [
            result for _, result in sorted(self.as_done(function, items, title), key=lambda done: done[0])
        ]

    def as_done(
        self, function: Callable[[Item], Result], items: Sequence[Item], title: str
    ) -> Iterator[tuple[int, Result]]:
        """Each item's place and result, as soon as it is ready."""
        from distributed import as_completed

        if not items:
            return
        self._client = self._client or self._start()
        futures = self._client.map(function, items, pure=False)
        places = {future.key: place for place, future in enumerate(futures)}
        waiting = as_completed(futures, loop=self._client.loop)
        del futures  # so that workers free each result once it is fetched
        with progress(title, len(items)) as advance:
            for future in waiting:
                yield places[future.key], future.result()
                advance()

    def _start(self) -> Any:
        import dask
        from dask.system import CPU_COUNT
        from distributed import Client, LocalCluster

        self._stack.enter_context(dask.config.set(_SETTINGS))
        with _main_hidden():
            cluster = LocalCluster(
                n_workers=min(CPU_COUNT, MOST_WORKERS),
                threads_per_worker=1,
                memory_limit=None,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,  # a task's error is raised here, and need not be printed too
            )
        self._stack.enter_context(cluster)
        return self._stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A new worker imports `__main__`. Were that a user's script, it would run the script again."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
