import json
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from handsell.cli import app
from handsell.model.versions import Versions
from tests.running import Server, eventually, run


def test_help_imports_no_numerics():
    code = "import sys, handsell.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "sqlalchemy", "fastapi"} & set(loaded)


def test_the_version_is_the_packages():
    assert CliRunner().invoke(app, "--version").stdout == f"{version('handsell')}\n"


def test_training_while_pinned_says_so_and_unpin_takes_it_up(home):
    versions = Versions(home / "models")
    first = versions.choice().active
    run(home, "models", "activate", first)
    assert f"{first} is pinned" in run(home, "train", "--factors", 8).stdout

    newest, _ = json.loads(run(home, "models", "list", "--json").stdout)["versions"]
    assert (newest["settings"]["factors"], newest["active"]) == (8, False)
    assert newest["version"] in run(home, "models", "unpin").stdout


@pytest.mark.parametrize("workers", [1, 2])
def test_a_damaged_model_stops_start_up_and_is_named(home, workers):
    next(home.glob("models/*/traits.npy")).write_bytes(b"cut short")
    refusal = run(home, "serve", "--port", 0, "--workers", workers, ok=False)
    assert "traits.npy does not match its checksum" in refusal.stderr


def test_bad_input_gets_a_message(tmp_path):
    assert "training.factors" in run(tmp_path, "train", "--factors", 0, ok=False).stderr
    assert "Set HANDSELL_DATABASE_URL" in run(tmp_path, "move", ok=False).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Cannot listen" in run(tmp_path, "serve", "--port", port, ok=False).stderr
    assert not list(tmp_path.iterdir())


def test_a_server_follows_a_rotation_and_finishes_its_requests_before_it_stops(home):
    with Server(home, api_key="") as server:
        old = (home / "data/api_key").read_text().strip()
        new = run(home, "keys", "rotate", api_key="").stdout.strip()

        def status(key):
            return server.http.get("/v1/recommendations", headers={"X-API-Key": key}).status_code

        eventually(lambda: (status(old), status(new)) == (401, 200))

        def slow_body():
            yield b'{"user_id": "last", '
            assert status(new) == 200  # so the server has begun on this request
            server.process.terminate()
            eventually(lambda: "Shutting down" in server.log())
            yield b'"item_id": "tea-1"}'

        with server.client(new) as http:
            headers = {"Content-Type": "application/json"}
            reply = http.post("/v1/events", content=slow_body(), headers=headers)
        assert reply.json()["accepted"] == 1
        assert server.process.wait(60) == 0
        assert "shutdown complete" in server.log()
        assert '"route":"/v1/events","status":200' in server.log()
        assert old not in server.log()
