"""Prefect, set to report to nobody, and the server that a flow runs against."""

import logging
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DEFAULTS = {
    "DO_NOT_TRACK": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the server gets its log; Vigil words its own
}
for _name, _value in _DEFAULTS.items():  # Prefect reads these as it is imported
    os.environ.setdefault(_name, _value)

import httpx  # noqa: E402
from prefect import flow, get_client, task  # noqa: E402
from prefect.cache_policies import NO_CACHE  # noqa: E402
from prefect.events.worker import EventsWorker  # noqa: E402
from prefect.logging.handlers import APILogWorker  # noqa: E402
from prefect.settings import PREFECT_API_URL, temporary_settings  # noqa: E402

__all__ = ["flow", "prefect_server", "step"]

log = logging.getLogger("vigil")
START_LIMIT = 300  # seconds

step = task(cache_policy=NO_CACHE, persist_result=False)  # the store is the record of what was done


@contextmanager
def prefect_server() -> Iterator[None]:
    """Run flows against the server that Prefect is set to use, or else against a private one."""
    if PREFECT_API_URL.value():
        with get_client(sync_client=True) as client:
            fault = client.api_healthcheck()
        if fault is None:
            yield
            return
        log.warning("The Prefect server in PREFECT_API_URL does not answer, so it will not show this run.")
    with private_server() as address, temporary_settings({PREFECT_API_URL: address}):
        try:
            yield
        finally:
            APILogWorker.drain_all()
            EventsWorker.drain_all()


@contextmanager
def private_server() -> Iterator[str]:
    """A server on loopback with a database of its own. It ends with this process, however that ends.

    Prefect's own temporary server is slow to start, gives up under load, and outlives a killed parent.
    """
    with (
        tempfile.TemporaryDirectory(prefix="vigil-prefect-") as home,
        socket.create_server(("127.0.0.1", 0)) as port,
    ):
        own = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        own |= {**_DEFAULTS, "PREFECT_HOME": home, "PREFECT_SERVER_UI_ENABLED": "false"}
        command = [sys.executable, "-P", str(Path(__file__).with_name("server.py")), str(port.fileno())]
        address, output = f"http://127.0.0.1:{port.getsockname()[1]}/api", Path(home, "server.log")
        with (
            output.open("wb") as file,
            subprocess.Popen(
                command,
                cwd=home,
                env=own,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                pass_fds=[port.fileno()],
                start_new_session=True,  # Ctrl-C is for the flow, which needs the server to wind up
            ),
        ):
            port.close()
            try:
                httpx.get(f"{address}/health", timeout=START_LIMIT, trust_env=False).raise_for_status()
            except httpx.HTTPError:
                raise OSError(f"Prefect's server did not start: {output.read_text()[-500:]}") from None
            yield address
