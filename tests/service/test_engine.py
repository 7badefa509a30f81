import asyncio
import shutil
import time

import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from handsell.errors import BadInput
from handsell.events import Event
from handsell.items import Item
from handsell.schemas import ListRequest
from handsell.service.engine import Engine
from handsell.service.following import SLICE
from handsell.service.home import open_store
from handsell.service.recommending import Recommender
from handsell.service.retraining import why_not_automatic
from handsell.service.secrets import load_secrets, rotate_secrets
from handsell.settings import load_settings
from tests import shop
from tests.running import eventually


def recommend(engine, **fields):
    snapshot = engine.snapshot(fields.get("user_id"))
    reply = Recommender(engine).recommend(ListRequest(**fields), snapshot, None)
    return [item["item_id"] for item in reply["items"]]


@pytest.mark.parametrize("known_first", [[], ["other", "tea-1", "baking-3"]])
def test_a_model_serves_from_a_store_with_other_keys(home, known_first):
    settings = load_settings(home=home)
    with Engine(settings) as engine:
        together = recommend(engine, shelf="together", item_ids=["tea-0"], measure="count", count=1)
    shutil.rmtree(home / "data")
    with open_store(settings) as store:
        store.item_keys(known_first, create=True)

    with Engine(settings) as engine:
        assert recommend(engine, shelf="together", item_ids=["tea-0"])[:1] == together == ["tea-1"]
        for_you = recommend(engine, history=["garden-2", "garden-5"], count=5)
        assert set(map(shop.aisle_of, for_you)) == {"garden"}
        assert len(recommend(engine)) == 10

        for user in range(40):  # they take the keys of the model's visitors
            engine.store.add_events([[Event(user_id=f"new-{user}", item_id="tea-0")]])
        assert Recommender(engine).similar_users(engine.snapshot("new-1"), 5).users == []
        assert "another store" in why_not_automatic(engine.model, engine.store, settings)


def test_edits_made_while_an_import_is_taken_in_count_at_once_and_stay(home):
    count = 8 * SLICE
    rows = {"item_id": [f"bulk-{n}" for n in range(count)], "price": [1.0] * count}
    with Engine(load_settings(home=home)) as engine:

        def price(item_id):
            catalog = engine.current().catalog
            key = catalog.key_of(item_id)
            return key and catalog.fields(key).get("price")

        engine.store.import_items([pa.record_batch(rows)])
        engine.current()
        edited = [f"bulk-{n}" for n in range(count - 2, 0, -SLICE // 2)]
        for item_id in edited:
            engine.store.put_items([Item(item_id=item_id, price=2)])
            assert price(item_id) == 2
        eventually(lambda: price(f"bulk-{count - 1}") == 1)
        assert {price(item_id) for item_id in edited} == {2}


def test_lists_are_made_on_one_thread(tmp_path):
    with threadpool_limits(2, "blas"), Engine(load_settings(home=tmp_path)):
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        assert {pool["num_threads"] for pool in pools} == {1}


def test_one_callers_bad_events_do_not_fail_the_commit_that_they_share(tmp_path):
    async def send(engine):
        calls = [
            engine.add_events([Event(user_id="u", item_id="a", type=kind, event_id="1")])
            for kind in ("unheard-of", "view", "view")
        ]
        return await asyncio.gather(*calls, return_exceptions=True)

    with Engine(load_settings(home=tmp_path)) as engine:
        refused, *receipts = asyncio.run(send(engine))
    assert isinstance(refused, BadInput)
    assert receipts == [(1, 0), (0, 1)]


def test_events_on_their_way_when_a_user_is_erased_do_not_bring_them_back(tmp_path):
    async def send(engine, token_issued):
        await asyncio.gather(
            engine.add_events([Event(user_id="bob", item_id="a")]),
            engine.add_events([Event(user_id="ann", item_id="a")], token_issued),
        )

    with Engine(load_settings(home=tmp_path)) as engine:
        before = time.time()
        engine.store.erase("ann")
        engine.store.erase("bob")
        asyncio.run(send(engine, before))
        assert list(engine.store.user_ids(range(9)).values()) == ["bob"]


def test_the_generated_key_is_private_and_rotates_with_or_without_grace(tmp_path):
    settings, file = load_settings(home=tmp_path), tmp_path / "data/api_key"
    with open_store(settings) as store:
        first = load_secrets(store, settings)
        assert (file.read_text().strip(), file.stat().st_mode & 0o777) == (first.api_key, 0o600)

        second = rotate_secrets(store, settings, grace_seconds=600)
        assert second.is_api_key(first.api_key)
        assert second.signing_keys() == [second.signing_key, first.signing_key]

        third = rotate_secrets(store, settings)
        accepted = [third.is_api_key(keys.api_key) for keys in (first, second, third)]
        assert accepted == [False, False, True]
        assert third.signing_keys() == [third.signing_key]
        assert file.read_text().strip() == third.api_key

        own = load_secrets(store, load_settings(home=tmp_path, api_key="b", previous_api_key="a"))
        accepted = [own.is_api_key(key) for key in ("a", "b", "", "\ud800", third.api_key)]
        assert accepted == [True, True, False, False, False]
