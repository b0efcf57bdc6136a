"""Progress on standard error: a log, and in a terminal a bar with the time left."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

console = Console(stderr=True)  # shared with the log, so that its lines print above a bar


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        mark = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        console.out(mark + record.getMessage(), highlight=False)


_HANDLER = _Log()


def show_log() -> None:
    """Print the logger "vigil", as the command does. A program that calls the API decides for itself."""
    log = logging.getLogger("vigil")
    log.addHandler(_HANDLER)
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Yields a function that advances the bar, by one step unless told otherwise."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    hidden = not console.is_terminal or threading.current_thread() is not threading.main_thread()
    with Progress(
        *columns,
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=hidden,
        redirect_stdout=False,
    ) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))
