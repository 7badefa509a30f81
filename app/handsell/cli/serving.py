"""`handsell serve`."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import parent_process
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from handsell.errors import BadInput

if TYPE_CHECKING:
    from fastapi import FastAPI

    from handsell.settings import Settings

SHUTDOWN_SECONDS = 20  # for requests in flight


def serve(
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    workers: Annotated[
        int | None, typer.Option(show_default="1", help="Processes; one for each core at most.")
    ] = None,
) -> None:
    """Serve the active model over HTTP."""
    from handsell.settings import load_settings

    run_server(load_settings(host=host, port=port, workers=workers))


def run_server(settings: "Settings", on_ready: Callable[[str], None] | None = None) -> None:
    """With one worker, `on_ready` is given the server's address once it answers."""
    import uvicorn
    from uvicorn.config import STARTUP_FAILURE
    from uvicorn.supervisors import Multiprocess

    from handsell.api import logs

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started and on_ready:
                on_ready(url)

    config = uvicorn.Config(
        partial(_create_app, settings),
        factory=True,
        lifespan="on",
        ws="none",
        workers=settings.workers,
        forwarded_allow_ips=settings.trusted_proxies,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than a proxy's, which must be the one to close
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
    )
    with _bind(settings.host, settings.port) as listener:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        logs.configure(settings.log_level)
        logging.getLogger(__name__).info("Starting on %s", url)
        if settings.workers == 1:
            server = Server(config)
            with suppress(KeyboardInterrupt):
                server.run([listener])
            failed = not server.started
        else:
            with TemporaryDirectory(prefix="handsell-metrics-") as metrics:
                os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
                supervisor = Multiprocess(config, sockets=[listener])
                supervisor.run()
            failed = any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes)
    if failed:
        raise typer.Exit(STARTUP_FAILURE)


def _bind(host: str, port: int) -> socket.socket:
    """Bound but not listening, so that callers are refused, not kept waiting, until it is ready."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
    try:
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        raise BadInput(f"Cannot listen on {host}, port {port}: {error}. See --port.") from None
    return listener


def _create_app(settings: "Settings") -> "FastAPI":
    from handsell.api.app import create_app

    if supervisor := parent_process():

        def end_with_supervisor() -> None:
            supervisor.join()
            signal.raise_signal(signal.SIGTERM)

        threading.Thread(target=end_with_supervisor, daemon=True).start()
    return create_app(settings)
