"""Every test here runs on both databases."""

import pytest

from handsell.store import Store


@pytest.fixture(params=["sqlite", "postgres"])
def new_url(request, tmp_path_factory):
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('store')}/store.db"


@pytest.fixture
def url(new_url):
    return new_url()


@pytest.fixture
def store(url):
    with Store(url) as store:
        yield store


@pytest.fixture
def other(store, url):
    """The same store, as another worker has it."""
    with Store(url) as other:
        yield other


@pytest.fixture
def empty(new_url):
    with Store(new_url()) as empty:
        yield empty
