"""A real PostgreSQL for tests, in a temporary folder and on loopback."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

PASSWORD = "open-sesame"


def find_programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return initdb and Path(initdb).parent


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self._numbers = itertools.count()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._url = f"postgresql://handsell:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._run(
            "initdb", "-U", "handsell", "-A", "password", "--pwfile=password", "-N", "-E", "UTF8"
        )
        with (folder / "data/postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\n")
            # A test can kill the server, but not the machine, so the page cache is durable enough.
            settings.write("unix_socket_directories = ''\nfsync = off\n")

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log")

    def stop(self):
        """As a crash would: with no checkpoint and no goodbye to clients."""
        if (self._folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    @contextmanager
    def frozen(self):
        """Its processes stand still, while the kernel keeps their connections alive."""
        import psycopg

        leader = int((self._folder / "data/postmaster.pid").read_text().split()[0])
        with psycopg.connect(self._url) as connection:
            others = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
            processes = [leader, *(pid for (pid,) in connection.execute(others))]

        def send(number):
            for pid in processes:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

        send(signal.SIGSTOP)
        try:
            yield
        finally:
            send(signal.SIGCONT)

    def new_database(self):
        """The URL of an empty place for a store. It is a schema, which is quicker to make."""
        import psycopg

        name = f"store_{next(self._numbers)}"
        with psycopg.connect(self._url) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self._url}?options=-csearch_path%3D{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", "data"]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg", reason="the postgres extra is not installed")
    programs = find_programs()
    if not programs:
        pytest.skip("PostgreSQL's server programs are not installed")
    with tempfile.TemporaryDirectory(prefix="handsell-postgres-") as folder:
        server = Postgres(programs, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
