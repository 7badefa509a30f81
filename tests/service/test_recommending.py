import pytest

from handsell.errors import BadInput, NotFound
from handsell.schemas import Explanation, ExplanationRequest, PageRequest, SearchRequest
from handsell.service.secrets import rotate_secrets
from handsell.service.trainer import train_version
from handsell.settings import load_settings
from tests import shop as planted
from tests.service.worlds import ids, opened
from tests.shop import aisle_of

SETTINGS = """
rating_scale = [1, 5]

[shelves.bargains]
filter = "cost < 5"
repeats = false
max_per = { brand = 2 }
pins = { "tea-1" = 2, "tea-30" = 1, "not-yet" = 3 }

[shelves.same-brand]
base = "popular"
filter = "brand == item.brand"

[shelves.gardeners]
base = "popular"
boosts = [{ filter = 'tags has "garden"', factor = 100 }]
"""
PUBLIC = frozenset({"title", "price", "image_url"})
PLAIN = {"diversity": 0, "freshness": 0, "novelty": 0}


@pytest.fixture(scope="module")
def shop(copy_of_shop):
    with opened(copy_of_shop(SETTINGS)) as shop:
        yield shop


def refusal(call, *arguments, **fields):
    with pytest.raises(BadInput) as raised:
        call(*arguments, **fields)
    return raised.value


@pytest.mark.parametrize(
    ("field", "request_"),
    [
        ("shelf", {"shelf": "for_you"}),
        ("shelf", {"shelf": "search"}),
        ("item_ids", {"item_ids": ["tea-1"]}),
        ("item_ids", {"shelf": "popular", "item_ids": ["tea-1"]}),
        ("item_ids", {"shelf": "similar"}),
        ("item_ids", {"shelf": "together", "item_ids": []}),
        ("item_ids", {"shelf": "same-brand"}),
        ("item_ids", {"filter": "price < item.price"}),
        ("interests", {"shelf": "new", "interests": "tea"}),
        ("measure", {"measure": "count"}),
        ("novelty", {"shelf": "together", "item_ids": ["tea-1"], "measure": "count", "novelty": 1}),
        ("repeats", {"shelf": "again", "repeats": False}),
        ("repeats", {"shelf": "bargains", "repeats": True}),
        ("filter", {"filter": "price <"}),
        ("fields", {"fields": ["titel"]}),
        ("cursor", {"cursor": ""}),
    ],
)
def test_a_field_that_the_shelf_cannot_honour_is_refused_by_name(shop, field, request_):
    assert refusal(shop.ask, **request_).field == field


def test_unknown_ids_are_reported_once_and_the_rest_are_used(shop):
    reply = shop.ask(
        shelf="similar",
        item_ids=["x", "tea-1"],
        history=["x", "y"],
        exclude=["z", "tea-2"],
        candidates=["tea-2", "tea-3", "tea-3", 7],
    )
    assert sorted(reply["unknown_item_ids"]) == ["7", "x", "y", "z"]
    assert ids(reply) == ["tea-3"]
    assert shop.ids(candidates=[]) == shop.ids(shelf="together", item_ids=["x"]) == []


@pytest.mark.parametrize("shelf", ["popular", "trending", "new", "recent", "again"])
def test_a_shelf_with_an_order_of_its_own_is_not_reranked_by_default(shop, shelf):
    assert shop.ids(shelf=shelf, user_id="u1") == shop.ids(shelf=shelf, user_id="u1", **PLAIN)


def test_a_cold_visitors_list_is_full_and_varied(shop):
    reply = shop.ask(user_id="nobody")
    assert (len(reply["items"]), reply["personalized"]) == (10, False)
    assert len(set(map(aisle_of, ids(reply)))) >= 5
    assert ids(reply) != shop.ids(user_id="nobody", **PLAIN)


@pytest.mark.parametrize("interests", ["a tent and a lantern", ["camping", "tent"]])
def test_interests_make_a_newcomers_list_personal(shop, interests):
    reply = shop.ask(interests=interests, count=5)
    assert reply["personalized"]
    assert set(map(aisle_of, ids(reply))) == {"camping"}


def test_each_of_several_interests_shows(shop):
    aisles = {item.split("-")[0] for item in shop.ids(interests=["oolong", "camping"])}
    assert aisles == {"tea", "camping"}


def test_a_plain_count_is_in_order_and_is_its_own_score(shop):
    items = shop.ask(shelf="together", item_ids=["tea-0"], measure="count", novelty=0)["items"]
    assert items[0]["item_id"] == "tea-1"
    assert [item["score"] for item in items] == [item["reason"]["count"] for item in items]


@pytest.mark.parametrize(
    ("event", "listed", "listed_with_repeats", "taste"),
    [
        ({}, False, True, 1),
        ({"type": "purchase"}, False, True, 1),
        ({"type": "rating", "value": 5}, False, True, 1),
        ({"type": "rating", "value": 1}, False, False, 0),
        ({"type": "add_to_cart"}, True, True, 1),
        ({"type": "bookmark"}, True, True, 1),
        ({"type": "view"}, True, True, 1),
        ({"type": "click"}, True, True, 1),
        ({"type": "impression"}, True, True, 0),
        ({"type": "dislike"}, False, False, 0),
        ({"type": "return"}, True, True, 0),
    ],
    ids=str,
)
def test_each_type_of_event_acts_as_documented(shop, event, listed, listed_with_repeats, taste):
    guest = {"session_id": f"one {event}"}
    shop.send(guest | {"item_id": "baking-38"} | event)
    for edition in ("baking-38", "baking-39"):
        assert bool(shop.ids(**guest, candidates=[edition])) == listed
        assert bool(shop.ids(**guest, candidates=[edition], repeats=True)) == listed_with_repeats
    reply = shop.ask(**guest, count=5)
    assert reply["personalized"] == bool(taste)
    assert (set(map(aisle_of, ids(reply))) == {"baking"}) == bool(taste)


@pytest.mark.parametrize(
    ("stronger", "weaker"), [("purchase", "bookmark"), ("add_to_cart", "view")]
)
def test_a_stronger_event_pulls_the_list_its_way(shop, stronger, weaker):
    def share_of_tea(tea, garden):
        guest = {"session_id": f"{tea} {garden}", "timestamp": "2025-06-30T12:00:00Z"}
        shop.send(
            guest | {"item_id": "tea-4", "type": tea},
            guest | {"item_id": "garden-4", "type": garden},
        )
        request = {"exclude": ["tea-4", "garden-4"], "count": 50, **PLAIN}
        items = shop.ask(session_id=guest["session_id"], **request)["items"]
        return sum(item["score"] for item in items if aisle_of(item["item_id"]) == "tea")

    assert share_of_tea(stronger, weaker) > share_of_tea(weaker, stronger)


def test_a_return_cancels_a_purchase_only_at_zero(shop):
    line = {"user_id": "returner", "item_id": "tea-5"}
    shop.send(line | {"type": "purchase", "quantity": 2})
    for left in (1, 0):
        shop.send(line | {"type": "return"})
        assert shop.ids(user_id="returner", shelf="again") == ["tea-5"] * left
        assert shop.ids(user_id="returner", candidates=["tea-5"]) == ["tea-5"] * (1 - left)


def test_an_item_that_is_ignored_gives_way_until_it_is_clicked(shop):
    guest = {"session_id": "tired"}
    first = shop.ids(**guest, shelf="popular")[0]
    shop.send(*[guest | {"item_id": first, "type": "impression"}] * 12)
    assert first not in shop.ids(**guest, shelf="popular")
    shop.send(guest | {"item_id": first, "type": "click"})
    assert shop.ids(**guest, shelf="popular")[0] == first


def test_a_filter_that_leaves_twelve_items_gives_them_in_personal_order(shop):
    twelve = "price > 36 and price < 38"
    listed = shop.ids(history=["cycling-1", "cycling-2"], filter=twelve, count=100, **PLAIN)
    assert sorted(listed) == sorted(shop.ids(shelf="new", filter=twelve, count=100))
    assert len(listed) == 12
    assert sorted(listed[:2]) == ["cycling-35", "cycling-36"]


def test_a_request_narrows_a_named_shelf_and_cannot_lift_it(shop):
    def listed(**fields):
        return shop.ask(shelf="bargains", count=100, fields=["cost", "price"], **fields)["items"]

    assert max(item["fields"]["cost"] for item in listed(filter="cost < 1000")) < 5
    assert {item["fields"]["price"] for item in listed(filter="price < 2")} == {1.5}
    assert listed(candidates=["tea-20"]) == []
    assert refusal(listed, filter="price > 0) or (price > 0").field == "filter"


def test_pins_take_their_places_unless_they_are_ineligible(shop):
    items = shop.ask(shelf="bargains")["items"]
    assert [(n, i["item_id"]) for n, i in enumerate(items) if i["reason"]["kind"] == "pinned"] == [
        (1, "tea-1")
    ]
    assert "tea-1" not in shop.ids(shelf="bargains", history=["tea-1"])
    first = shop.ask(shelf="bargains", count=1)
    assert shop.ids(shelf="bargains", cursor=first["next_cursor"])[0] == "tea-1"


def test_a_new_item_gets_a_share_of_places_but_one_of_the_first_import_does_not(tmp_path):
    def offered():
        lists = [shop.ask(user_id=f"u{user}", count=20)["items"] for user in range(0, 120, 6)]
        return [e["item_id"] for entries in lists for e in entries if e["reason"]["kind"] == "new"]

    unread = {"item_id": "unread", "title": "Oolong teapot", "tags": ["tea"]}
    with opened(tmp_path) as shop:
        shop.put(*(item | {"published_at": None} for item in planted.items()), unread)
        shop.send(*planted.events())
        train_version(shop.store, shop.engine.settings)
    with opened(tmp_path) as shop:
        assert not offered()
        shop.put(unread | {"item_id": "added"})
        assert set(offered()) == {"added"}


def test_a_boost_lifts_its_items(shop):
    assert set(map(aisle_of, shop.ids(shelf="gardeners"))) == {"garden"}


def test_a_filter_on_the_context_item_works_on_any_shelf(shop):
    listed = shop.ids(shelf="same-brand", item_ids=["tea-0"], count=100)
    assert sorted(listed) == sorted(f"tea-{number}" for number in range(4, 40, 4))
    assert shop.ids(item_ids=["tea-1"], filter='price < item.price and tags has "tea"') == ["tea-0"]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[shelves.a]\nfilter = "prise < 3"', "shelf `a`.*Did you mean `price`"),
        ('[shelves.a]\nfilter = "price <"', "shelf `a`"),
        ('[shelves.a]\nboosts = [{filter = "x == 1", factor = 2}]', "no field `x`"),
        ("[shelves.a]\nmax_per = {brands = 2}", "Did you mean `brand`"),
        ('[shelves.a.arms.b]\n[shelves.a.arms.c]\nfilter = "x == 1"', "no field `x`"),
        ("[shelves.a]\npins = {x = 1, y = 1}", "one place"),
        ('[shelves.a]\nbase = "again"\nrepeats = false', "only repeats"),
        ("[shelves.a.arms.alone]", "two arms"),
        ("[shelves.popular]", "built in"),
    ],
)
def test_a_faulty_shelf_stops_start_up(shop, tmp_path, toml, message):
    (tmp_path / "data").symlink_to(shop.engine.settings.data_folder)
    (tmp_path / "handsell.toml").write_text(toml)
    with pytest.raises(BadInput, match=message), opened(tmp_path):
        pass


def test_a_shelf_may_be_set_up_before_the_catalogue_and_tells_a_browser_nothing(tmp_path):
    (tmp_path / "handsell.toml").write_text('[shelves.a]\nbase = "new"\nfilter = "margin > 3"')
    with opened(tmp_path) as shop:
        assert "margin" in str(refusal(shop.ask, shelf="a"))
        assert "margin" not in str(refusal(shop.ask, PUBLIC, shelf="a"))
        shop.put({"item_id": "x", "margin": 4})
        assert shop.ids(shelf="a") == ["x"]


def test_a_browser_sees_public_fields_alone(shop):
    assert shop.ask(PUBLIC, fields=["*"])["items"][0]["fields"].keys() == {"title", "price"}
    assert "cost" in shop.ask(fields=["*"])["items"][0]["fields"]
    assert shop.ask(PUBLIC, fields=["image_url"])["items"][0]["fields"] == {}
    assert ids(shop.ask(PUBLIC, shelf="bargains")) == shop.ids(shelf="bargains")


@pytest.mark.parametrize(
    "request_",
    [
        lambda name: {"fields": [name]},
        lambda name: {"filter": f"{name} < 5"},
        lambda name: {"filter": f"price < item.{name}", "item_ids": ["tea-1"]},
    ],
)
def test_to_a_browser_a_private_field_is_like_a_missing_one(shop, request_):
    private, missing = (str(refusal(shop.ask, PUBLIC, **request_(n))) for n in ("cost", "cast"))
    assert private.replace("cost", "cast") == missing


def test_a_browser_cannot_probe_private_fields_with_words(shop):
    assert shop.call("recommend", SearchRequest(q="deluxe"))["items"]
    assert not shop.call("recommend", SearchRequest(q="deluxe"), PUBLIC)["items"]
    assert ids(shop.ask(PUBLIC, interests="deluxe")) == shop.ids()


def test_to_a_browser_an_item_is_unknown_until_it_is_published(shop):
    shop.put({"item_id": "later", "title": "Teapot", "price": 5, "published_at": "2100-01-01"})
    probe = {"shelf": "popular", "item_ids": ["later"], "filter": "price < item.price"}
    assert shop.ids(**probe)
    reply = shop.ask(PUBLIC, **probe)
    assert (reply["items"], reply["unknown_item_ids"]) == ([], ["later"])
    shop.put({"item_id": "later", "title": "Zarzuela teapot", "published_at": "2100-01-01"})
    assert not shop.call("recommend", SearchRequest(q="zarzuela"), PUBLIC)["items"]


def test_a_reason_gives_a_browser_the_title_only_of_an_item_on_show(shop):
    shop.put({"item_id": "soon", "title": "Secret teapot kettle", "available": False})

    def titles(item_id, visible):
        reply = shop.ask(visible, shelf="similar", item_ids=[item_id], fields=["title"], count=1)
        return reply["items"][0]["reason"].get("title")

    assert titles("soon", None) == "Secret teapot kettle"
    assert titles("soon", PUBLIC) is None
    assert titles("tea-1", PUBLIC) == shop.store.item("tea-1")["title"]


def test_a_cursor_is_bound_to_its_visitor_shelf_and_items(shop):
    request = {"user_id": "u1", "shelf": "similar", "item_ids": ["tea-1"]}
    cursor = shop.ask(**request)["next_cursor"]
    assert shop.ids(**request, cursor=cursor, count=3, history=["tea-9"])
    for other in (
        {"user_id": "u2"},
        {"user_id": None},
        {"user_id": None, "session_id": "u1"},
        {"shelf": "together"},
        {"item_ids": ["tea-2"]},
    ):
        assert refusal(shop.ask, **request | other, cursor=cursor).field == "cursor"


def test_any_damage_to_a_cursor_is_noticed(shop):
    cursor = shop.ask(count=1)["next_cursor"]
    swapped = [cursor[:n] + "AB"[c == "A"] + cursor[n + 1 :] for n, c in enumerate(cursor)]
    for damaged in (*swapped, cursor[:-1], cursor[1:], cursor + "A", cursor + "!", "é"):
        assert refusal(shop.ask, cursor=damaged).field == "cursor"


def test_a_search_pages_with_its_own_words_only(shop):
    first = shop.call("recommend", SearchRequest(q="tent"))
    second = shop.call("recommend", SearchRequest(q="tent", cursor=first["next_cursor"]))
    assert len({*ids(first), *ids(second)}) == 20
    request = SearchRequest(q="tea", cursor=first["next_cursor"])
    assert refusal(shop.call, "recommend", request).field == "cursor"


def test_paging_ends_at_500_items(tmp_path):
    with opened(tmp_path) as shop:
        shop.put(*({"item_id": number} for number in range(600)))
        pages = [shop.ask(count=90)]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(shop.ask(count=90, cursor=cursor))
    assert [len(page["items"]) for page in pages] == [90] * 5 + [50]
    assert len({name for page in pages for name in ids(page)}) == 500


def test_a_cursor_outlives_new_events_a_new_model_another_worker_and_a_gentle_rotation(home):
    with opened(home) as shop:
        first = shop.ask(user_id="u1", count=20)
        shop.send({"user_id": "u1", "item_id": "tea-3", "type": "purchase"})
        train_version(shop.store, load_settings(home=home, training={"factors": 8}))
        rotate_secrets(shop.store, shop.engine.settings, grace_seconds=600)
    with opened(home) as shop:
        second = shop.ask(user_id="u1", count=100, cursor=first["next_cursor"])
    assert second["model"] != first["model"]
    assert len({*ids(first), *ids(second)}) == 120


def test_a_pages_cursors_go_on_without_repeating_any_of_its_shelves(shop):
    context = {"user_id": "u0", "item_ids": ["tea-1"]}
    shelves = [{"shelf": "similar"}, {"shelf": "for-you"}]
    first = shop.call("recommend", PageRequest(**context, shelves=shelves))["shelves"]
    seen = {name for reply in first for name in ids(reply)}
    alone = shop.ids(user_id="u0", cursor=first[1]["next_cursor"])
    assert len({*seen, *alone}) == 30

    onward = [s | {"cursor": r["next_cursor"]} for s, r in zip(shelves, first, strict=True)]
    second = shop.call("recommend", PageRequest(**context, shelves=onward))["shelves"]
    assert len(seen.union(*map(ids, second))) == 40


def test_a_page_names_the_shelf_at_fault_and_a_context_that_none_can_use(shop):
    def fault(**fields):
        return refusal(shop.call, "recommend", PageRequest(**fields)).field

    assert fault(shelves=[{}, {"filter": "price <"}]) == "shelves[1].filter"
    assert fault(shelves=[{}, {"shelf": "similar"}]) == "item_ids"
    assert fault(shelves=[{"shelf": "new"}], interests="tea") == "interests"


def test_an_explanation_gives_the_numbers_or_the_rule(shop):
    def explained(target, **fields):
        request = ExplanationRequest(history=["tea-0"], target_item_id=target, **fields)
        return Explanation(**shop.call("explain", request))

    served = explained("tea-1")
    assert served.served
    assert "co-occurrence" in served.sources
    assert {"freshness", "novelty"} <= served.moves.keys()
    assert explained("tea-0").dropped_by == "already owned"
    assert explained("tea-1", filter="price > 9").dropped_by == "filter"
    with pytest.raises(NotFound):
        explained("nothing")


def test_similar_users_share_a_taste_and_are_never_erased_ones(shop):
    def peers(user_id):
        found = shop.recommender.similar_users(shop.engine.snapshot(user_id), 5)
        return [user.user_id for user in found.users]

    before = peers("u4")
    assert [aisle_of(user) for user in before] == [aisle_of("u4")] * 5
    assert "u4" not in before
    shop.store.erase(before[0])
    assert peers("u4")[:4] == before[1:]
    assert peers(before[0]) == []
