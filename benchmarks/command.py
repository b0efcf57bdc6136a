"""Running `vigil` as a user would, with a clock and a watch on its memory."""

import json
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


class Run(NamedTuple):
    result: Any  # what --json printed
    seconds: float  # start-up included
    gigabytes: float  # the peak over the command and its children, with shared pages counted once


def vigil(*arguments: object, as_json: bool = True) -> Run:
    run = measured([Path(sys.executable).with_name("vigil"), *arguments, *["--json"] * as_json])
    return run._replace(result=json.loads(run.result)) if as_json else run


def measured(words: Iterable[object]) -> Run:
    import psutil

    command = list(map(str, words))
    begun, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output, psutil.Popen(command, stdout=output) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(min((time.perf_counter() - begun) / 30 + 0.05, 1))
        seconds = time.perf_counter() - begun
        output.seek(0)
        printed = output.read()
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed: {printed}")
    return Run(printed, seconds, peak / 1e9)


def row(cells: Iterable[object]) -> None:
    """A line of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(names)
    row(["---"] * len(names))
