"""Fixtures that all tests share. The shop is imported and trained once, and copied for each use."""

import os
import shutil

import pytest
from typer.testing import CliRunner

from handsell.cli import app
from tests import shop
from tests.postgres import postgres, postgres_url  # noqa: F401
from tests.running import Server, environment


@pytest.fixture(scope="session", autouse=True)
def no_settings_from_outside():
    for name in [name for name in os.environ if name.startswith("HANDSELL_")]:
        del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command compiles its libraries anew


@pytest.fixture(scope="session")
def shop_files(tmp_path_factory):
    """A folder with the shop's items.csv and events.csv."""
    folder = tmp_path_factory.mktemp("files")
    shop.write_csv(folder / "items.csv", shop.items())
    shop.write_csv(folder / "events.csv", shop.events())
    return folder


@pytest.fixture(scope="session")
def copy_of_shop(shop_files, tmp_path_factory):
    """Makes a home folder that holds the trained shop, with the given text as its settings."""
    original = tmp_path_factory.mktemp("shop")
    imports = [["import", rows, str(shop_files / f"{rows}.csv")] for rows in ("items", "events")]
    for command in *imports, ["train"]:  # in this process, whose tests need the same kernels
        done = CliRunner().invoke(app, command, env=environment(original), catch_exceptions=False)
        assert done.exit_code == 0, done.output

    def copy(toml=""):
        home = tmp_path_factory.mktemp("home")
        shutil.copytree(original, home, dirs_exist_ok=True)
        if toml:
            (home / "handsell.toml").write_text(toml, encoding="utf-8")
        return home

    return copy


@pytest.fixture
def home(copy_of_shop):
    """The trained shop, for this test alone."""
    return copy_of_shop()


@pytest.fixture(scope="session")
def server(copy_of_shop):
    """The shop, served to all tests. Write only about users and items of your own naming."""
    with Server(copy_of_shop()) as server:
        yield server
