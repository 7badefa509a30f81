import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from handsell.demo.bookshop import write_bookshop
from tests.running import API_KEY, Server, run


@pytest.fixture(scope="module")
def bookshop(tmp_path_factory):
    """The demo's books, with fewer readers."""
    home = tmp_path_factory.mktemp("bookshop")
    files = write_bookshop(home, time.time(), readers=100)
    run(home, "import", "items", files.items)
    run(home, "import", "events", files.events)
    run(home, "train")
    with Server(home) as server:
        yield server


def operations(server):
    for path, methods in server.http.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            yield method, path, operation


def test_every_route_is_described_and_its_example_works(bookshop):
    for method, path, operation in operations(bookshop):
        assert operation["description"]
        examples = {"path": {}, "query": {}}
        for parameter in operation.get("parameters", []):
            if "example" in parameter:
                examples[parameter["in"]][parameter["name"]] = parameter["example"]
        url = path.format(**{name: quote(text) for name, text in examples["path"].items()})
        body = operation.get("requestBody")
        sent = body and body["content"]["application/json"]["example"]
        reply = bookshop.http.request(method, url, params=examples["query"], json=sent)
        assert reply.is_success, (method, path, reply.text)
        assert str(reply.status_code) in operation["responses"]
        assert not re.search(r'"(items|users|related|topics|events)":\[\]', reply.text), path


def test_the_docs_load_nothing_from_outside(bookshop):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', bookshop.http.get("/docs").text)
    assert len(addresses) >= 2
    for address in addresses:
        assert re.match(r"/\w", address)
        assert bookshop.http.get(address).status_code == 200


def test_generated_requests_get_only_documented_replies(bookshop, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    done = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{bookshop.url}/openapi.json",
            f"--header=X-API-Key: {API_KEY}",
            f"--checks={checks},response_schema_conformance",
            "--phases=examples,fuzzing",
            "--exclude-operation-id=start_training",
            "--seed=0",
            "--max-examples=10",
            "--suppress-health-check=all",
            "--generation-database=none",
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert '"status":500' not in bookshop.log()
