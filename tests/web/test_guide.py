"""Does what docs/guide.md says, block by block, changing only its port numbers."""

import os
import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from handsell.demo.bookshop import write_bookshop
from tests.running import COMMAND, free_port
from tests.web.processes import background, wait_for

GUIDE = Path(__file__).parents[2] / "docs" / "guide.md"


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The site's address, and what each command printed. The servers are left running."""
    folder, api, site = tmp_path_factory.mktemp("guide"), free_port(), free_port()
    write_bookshop(folder, time.time(), readers=20)
    (folder / "site").mkdir()
    ports = {"8000": str(api), "3000": str(site)}
    text = re.sub("|".join(ports), lambda port: ports[port[0]], GUIDE.read_text(encoding="utf-8"))
    path = os.pathsep.join([str(Path(COMMAND).parent), os.environ["PATH"]])
    shell = {"cwd": folder, "env": os.environ | {"PATH": path}}

    exports, outputs = "", []
    with ExitStack() as servers:
        for language, code in re.findall(r"```(sh|html)\n(.*?)```", text, re.DOTALL):
            command = ["bash", "-ec", exports + code]
            if language == "html":
                (folder / "site" / "index.html").write_text(code)
            elif port := re.search(r"(?:--port|http\.server) (\d+)", code):
                printed = servers.enter_context(background(command, **shell))
                wait_for(f"http://127.0.0.1:{port[1]}/", printed)
            else:
                done = subprocess.run(command, capture_output=True, text=True, **shell)
                assert done.returncode == 0, code + done.stderr
                outputs.append(done.stdout)
                exports += "".join(re.findall(r"^export .*\n", code, re.MULTILINE))
        yield f"http://localhost:{site}", "".join(outputs)


def test_the_commands_give_a_list_and_store_an_order(followed):
    _, printed = followed
    assert '"personalized":true' in printed
    assert '"accepted":1' in printed


def test_the_page_shows_a_shelf_that_a_click_makes_personal(page, followed):
    page.goto(followed[0])
    expect(page.locator("[part=card]")).to_have_count(10)
    with page.expect_response(lambda reply: '"click"' in (reply.request.post_data or "")):
        page.get_by_role("button").first.click()
    page.reload()
    expect(page.locator("handsell-shelf")).to_contain_text("Because you liked")
