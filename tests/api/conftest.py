from contextlib import ExitStack

import pytest

from tests.running import Server

SETTINGS = """
[browser]
origins = ["https://shop.example"]
publishable_key = "pk_for_tests"
public_fields = ["title", "description", "tags", "price"]
requests_per_minute = 100000
guests_per_hour = 100000
guests_per_item = 100000
"""


@pytest.fixture(scope="package")
def site(copy_of_shop):
    """The shop, open to browsers, on two workers. `cost` and `brand` are private."""
    with Server(copy_of_shop(SETTINGS), workers=2) as server:
        yield server


@pytest.fixture
def using(site):
    """Gives a client that sends a key or token as a bearer."""
    with ExitStack() as clients:

        def client(credential):
            made = clients.enter_context(site.client(None))
            made.headers["Authorization"] = f"Bearer {credential}"
            return made

        yield client


@pytest.fixture
def page(using):
    return using("pk_for_tests")


@pytest.fixture
def user(site, using):
    """Gives a browser that is logged in as a user."""
    return lambda name: using(site.http.post("/v1/tokens", json={"user_id": name}).json()["token"])


@pytest.fixture
def guest(page, using):
    """Gives a new guest's browser, and its token's reply."""

    def new():
        token = page.post("/v1/tokens").json()
        return using(token["token"]), token

    return new
