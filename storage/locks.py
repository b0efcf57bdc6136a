"""Locks that a crash cannot leave behind."""

import fcntl
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event, Thread

from storage import s3
from storage.files import full_disk_named, make_folder

log = logging.getLogger("vigil")
LEASE = 60.0  # seconds without renewal after which a lock in a bucket is free


@contextmanager
def locked(path: Path, waiting: str | None = None) -> Iterator[None]:
    """Wait for the lock at `path`, and hold it. `waiting` is logged once if somebody else has it."""

    @cache
    def announce() -> None:
        if waiting:
            log.info(waiting)

    with (_lease if s3.holds(path) else _flock)(path, announce):
        yield


@contextmanager
def _flock(path: Path, announce: Callable[[], None]) -> Iterator[None]:
    """The system frees it when the file is closed, however the process ends."""
    with ExitStack() as stack:
        with full_disk_named(path):
            make_folder(path.parent)
            file = stack.enter_context(path.open("ab"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            announce()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def _lease(path: Path, announce: Callable[[], None]) -> Iterator[None]:
    """The holder keeps rewriting an object, and empties it at the end."""
    tag, finished = _take(path, announce), Event()

    def keep() -> None:
        held: str | None = tag
        while held and not finished.wait(LEASE / 6):
            with suppress(Exception):  # a passing fault; five more tries are left
                held = s3.swap(path, held, uuid.uuid4().bytes)
        if held:
            with suppress(Exception):  # it will expire
                s3.swap(path, held, b"")
        else:
            log.warning("The lock %s was lost, so another run may overlap this one.", path)

    keeper = Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        finished.set()
        keeper.join()


def _take(path: Path, announce: Callable[[], None]) -> str:
    """A lease has expired when its tag has stood still by our own clock, so clocks need not agree."""
    seen, since = None, time.monotonic()
    while True:
        tag, size = s3.tag_of(path)
        if tag != seen:
            seen, since = tag, time.monotonic()
        free = not size or time.monotonic() - since > LEASE
        if free and (mine := s3.swap(path, tag, uuid.uuid4().bytes)):
            return mine
        announce()
        time.sleep(LEASE / 60)
