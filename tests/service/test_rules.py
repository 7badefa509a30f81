"""What must hold of every list, over random catalogues, histories, filters and shelves."""

import pyarrow.parquet
import pytest

from handsell.schemas import ExplanationRequest, ItemList, ListRequest, PageRequest, SearchRequest
from handsell.service.engine import Engine
from handsell.service.mailing import export_recommendations
from tests.service.worlds import NOW, WORDS, Shop, World, ids

CONTEXT = ("user_id", "history", "at")


@pytest.fixture(
    scope="module",
    params=[(1, 4, True), (2, 40, False), (3, 60, True), (4, 330, True)],
    ids=["tiny", "no model", "small", "larger than a pool"],
)
def both(request, tmp_path_factory):
    world = World(tmp_path_factory.mktemp("world"), *request.param)
    with Engine(world.settings) as engine:
        yield world, Shop(engine)


@pytest.fixture
def world(both, request):
    both[0].rng.seed(request.node.name)
    return both[0]


@pytest.fixture
def shop(both):
    return both[1]


def test_a_list_holds_only_what_is_eligible_and_is_as_full_as_the_rules_allow(world, shop):
    listed = 0
    for _ in range(400):
        request = world.request()
        reply = shop.ask(**request)
        assert world.faults(request, ids(reply)) == [], request
        assert not set(ids(reply)) & set(request.get("item_ids", ()))
        assert reply["unknown_item_ids"] == ["no-such-item"] * ("history" in request)
        assert ItemList(**reply).model_dump(exclude_unset=True) == reply
        listed += len(reply["items"])
    assert listed > 50


def test_search_obeys_the_same_rules(world, shop):
    for _ in range(60):
        request = world.request("popular") | {"shelf": "search"}
        fields = {name: value for name, value in request.items() if name != "shelf"}
        reply = shop.call("recommend", SearchRequest(q=world.rng.choice(WORDS), **fields))
        assert world.faults(request, ids(reply)) == [], request


def test_a_shorter_list_begins_a_longer_one(world, shop):
    for _ in range(150):
        request = world.request()
        five, ten, long = (shop.ask(**request | {"count": n})["items"] for n in (5, 10, 100))
        assert five == ten[:5], request
        assert ten == long[:10], request


def test_a_pin_that_is_eligible_takes_its_place(world, shop):
    for _ in range(100):
        request = world.request(world.rng.choice(list(world.shelves))) | {"count": 30}
        rules, items = world.rules(request["shelf"]), shop.ask(**request)["items"]
        pinned = {
            item["item_id"]: n
            for n, item in enumerate(items, 1)
            if "pinned" in item["reason"].values()
        }
        due = sorted(
            rules.get("pins", {}).keys() & world.eligible(request), key=lambda n: rules["pins"][n]
        )
        assert pinned.keys() <= set(due), request
        if due and len(items) == 30:  # a later pin may yield to the first, by group or by cap
            assert pinned[due[0]] == rules["pins"][due[0]], request


def test_paging_gives_the_best_of_the_rest_and_nothing_twice(world, shop):
    for _ in range(60):
        request, shown, cursor = world.request() | {"count": 9}, [], None
        for _ in range(5):
            reply = shop.ask(**request, cursor=cursor)
            assert world.faults(request, ids(reply), shown) == [], request
            shown += ids(reply)
            if not (cursor := reply["next_cursor"]):
                assert len(reply["items"]) < 9
                break


def test_the_shelves_of_a_page_are_disjoint_and_each_obeys_its_rules(world, shop):
    for _ in range(60):
        first = world.request("similar")
        context = {name: first[name] for name in (*CONTEXT, "item_ids") if name in first}
        shelves = [
            {k: v for k, v in each.items() if k not in (*CONTEXT, "item_ids", "interests")}
            for each in (world.request(), first, world.request(), world.request())
        ]
        page, shown = shop.call("recommend", PageRequest(**context, shelves=shelves)), []
        for shelf, reply in zip(shelves, page["shelves"], strict=True):
            assert world.faults(shelf | context, ids(reply), shown) == [], (shelf, context)
            shown += ids(reply)


def test_an_explanation_agrees_with_the_list(world, shop):
    for _ in range(50):
        request = world.request()
        items = {item["item_id"]: item for item in shop.ask(**request)["items"]}
        for target in [*list(items)[-1:], world.rng.choice(list(world.items))]:
            told = shop.call("explain", ExplanationRequest(**request, target_item_id=target))
            assert told["served"] == (target in items) == (told["dropped_by"] is None), request
            if target in items:
                assert told["position"] == list(items).index(target) + 1
                assert told["score"] == items[target]["score"]
                assert told["reason"] == items[target]["reason"]
            elif target not in world.eligible(request):
                assert told["score"] is None


def test_the_export_gives_each_user_the_list_that_the_site_would(world, shop, tmp_path):
    for shelf in ("for-you", "our-for-you", "our-popular", "again"):
        request = {"shelf": shelf, "count": 6, "at": NOW}
        export_recommendations(shop.engine, tmp_path / "out.parquet", ListRequest(**request))
        rows = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
        assert sorted((r["user_id"], r["rank"], r["item_id"], r["score"]) for r in rows) == [
            (user, rank, item["item_id"], item["score"])
            for user in sorted(user for user in world.users if world.events[user])
            for rank, item in enumerate(shop.ask(user_id=user, **request)["items"], 1)
        ]
