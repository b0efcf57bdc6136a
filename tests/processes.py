"""Programs that tests start, and wait for."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE = 240  # seconds


def program(name, *arguments):
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


@contextmanager
def running(command, folder, **options):
    """A process whose output goes to `folder/log`. It is killed at the end, with its children."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, process_group=0, **options)
    process.said = (folder / "log").read_text
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, process=None):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        if time.monotonic() > deadline or (process and process.poll() is not None):
            raise AssertionError(f"It never happened.\n{process.said() if process else ''}")
        time.sleep(0.02)
    return found
