"""Running the real `handsell` command, and real servers on free loopback ports."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

API_KEY = "key-for-tests"
COMMAND = str(Path(sys.executable).with_name("handsell"))


def environment(home, **settings):
    """Each keyword is a HANDSELL_* variable. An empty value leaves the setting unset."""
    settings = {"home": home, "api_key": API_KEY, "training__automatic": "false"} | settings
    variables = {f"HANDSELL_{name.upper()}": str(value) for name, value in settings.items()}
    return os.environ | {"COLUMNS": "200"} | variables


def run(home, *arguments, ok=True, **settings):
    """Run a command to its end. It must succeed, or with ok=False fail with no traceback."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        env=environment(home, **settings),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def eventually(check, seconds=120):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """`handsell serve` for the length of a `with`. Its `http` client sends the API key."""

    def __init__(self, home, workers=1, **settings):
        self.home = home
        self.workers = workers
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._settings = settings

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile()
        self.http = self.client()
        self.process = subprocess.Popen(
            [COMMAND, "serve", "--port", str(self.port), "--workers", str(self.workers)],
            env=environment(self.home, **self._settings),
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            eventually(self._is_ready, seconds=600)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        try:
            self.stop()
        finally:
            self.kill()
            self._log.close()

    def client(self, key=API_KEY):
        """Another client, and so another connection, which may reach another worker."""
        headers = {"X-API-Key": key} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def log(self):
        return Path(self._log.name).read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        """kill -9 to the server and all that it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _is_ready(self):
        assert self.process.poll() is None, self.log()
        if self.workers > 1 and self.log().count("startup complete") < self.workers:
            return False
        with suppress(httpx.TransportError):
            return self.http.get("/health/ready").is_success
