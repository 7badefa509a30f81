"""`handsell serve`."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from handsell.errors import BadInput

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from handsell.settings import Settings

SHUTDOWN_SECONDS = 20  # for requests in flight

log = logging.getLogger(__name__)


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
    from handsell.api import logs

    with _bind(settings.host, settings.port) as listener, suppress(KeyboardInterrupt):
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        logs.configure(settings.log_level)
        log.info("Starting on %s", url)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it ends with status 0
        if settings.workers == 1:
            _work(settings, listener, lambda: on_ready(url) if on_ready else None)
        else:
            with TemporaryDirectory(prefix="handsell-metrics-") as metrics:
                os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
                _supervise(settings, listener)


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


def _work(settings: "Settings", listener: socket.socket, on_ready: Callable[[], None]) -> None:
    import uvicorn

    from handsell.api.app import create_app

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if not self.started:
                raise SystemExit(1)
            on_ready()

    config = uvicorn.Config(
        create_app(settings),
        lifespan="on",
        ws="none",
        forwarded_allow_ips=settings.trusted_proxies,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than a proxy's, which must be the one to close
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    Server(config).run([listener])


def _supervise(settings: "Settings", listener: socket.socket) -> None:
    """Replaces a worker that dies. If one of the first cannot start, all stop.

    Uvicorn's supervisor kills a worker that is slow to answer it, as one loading a large model is.
    """
    from multiprocessing import get_context
    from multiprocessing.connection import wait

    def start() -> "BaseProcess":
        worker = get_context("spawn").Process(target=_work_supervised, args=(settings, listener))
        worker.start()
        return worker

    first = [start() for _ in range(settings.workers)]
    workers = list(first)
    try:
        while wait([worker.sentinel for worker in workers]):
            time.sleep(1)  # a worker that keeps failing must not take a core
            if any((worker.exitcode or 0) > 0 for worker in first):
                raise SystemExit(1)
            for place, worker in enumerate(workers):
                if not worker.is_alive():
                    log.error("Replacing a worker that ended with status %s", worker.exitcode)
                    workers[place] = start()
    finally:
        listener.close()
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()


def _work_supervised(settings: "Settings", listener: socket.socket) -> None:
    from multiprocessing import parent_process

    def end_with_supervisor() -> None:
        if supervisor := parent_process():
            supervisor.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_supervisor, daemon=True).start()
    with suppress(KeyboardInterrupt):
        _work(settings, listener, lambda: None)
