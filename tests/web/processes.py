"""Commands that keep running: the demo, and the sites that call it."""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import httpx

from tests.running import COMMAND, environment, eventually


@contextmanager
def background(command, **options):
    """Gives a function that reads what the command has printed, and fails if it has ended."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=subprocess.STDOUT, start_new_session=True, **options
        )

        def printed():
            text = Path(log.name).read_text(encoding="utf-8")
            assert process.poll() is None, text
            return text

        try:
            yield printed
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def run_demo(folder, *arguments, **settings):
    """Gives the demo's address, and what it printed."""
    command = [COMMAND, "demo", "--port", "0", *map(str, arguments)]
    with background(command, env=environment(folder, **settings)) as printed:
        eventually(lambda: "Ctrl+C" in printed(), seconds=600)
        yield re.search(r"(http://\S+)/console#", printed())[1], printed()


def wait_for(url, printed):
    def answers():
        printed()
        with suppress(httpx.TransportError):
            return httpx.get(url)

    eventually(answers, seconds=600)


@contextmanager
def serving(folder):
    """A folder's files over HTTP, on an origin of their own."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
