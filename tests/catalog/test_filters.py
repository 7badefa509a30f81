import contextlib
import operator
import random
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from handsell.catalog.catalog import Catalog
from handsell.catalog.filters import mentions_context
from handsell.errors import BadInput

DAY = 86_400
NOW = 1_893_456_000  # 2030-01-01
BOOKS = Catalog.of(
    [
        {
            "item_id": "a",
            "price": 5,
            "sale": 4,
            "genres": ["fantasy", "epic"],
            "authors": ["Ann"],
            "language": "en",
            "published_at": NOW - 10 * DAY,
            "signed": True,
        },
        {
            "item_id": "b",
            "price": 20,
            "sale": 25,
            "genres": ["fantasy"],
            "authors": ["Bo", "Ann"],
            "language": "de",
            "published_at": NOW - 400 * DAY,
            "restocked": "2029-12-30T12:00:00+00:00",
            "signed": False,
        },
        {"item_id": "c", "price": 12.5, "authors": ["Bo"], "language": 'f"r', "page count": 90},
        {"item_id": "7", "genres": [], "available": False, "supplier": "Acme", "restocked": "soon"},
    ]
)


def passing(text, catalog=BOOKS, context="", at=NOW, visible=None):
    keys = np.array([catalog.keys[item_id] for item_id in context], np.int32)
    mask = catalog.matching(text, context=keys, at=at, visible=visible)
    return "".join(catalog.ids[key] for key in np.flatnonzero(mask))


def refusal(text, **options):
    with pytest.raises(BadInput) as raised:
        passing(text, **options)
    assert raised.value.field == "filter"
    return raised.value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('price < 20 and genres has "fantasy" and not language in ("de", "fr")', "a"),
        ("price <= 12.5", "ac"),
        ("price = 2e1", "b"),
        ("price > -1", "abc"),
        ("price != 5", "bc7"),
        ("not price >= 20", "ac7"),
        ("price in [5, 20]", "ab"),
        ("sale < price", "a"),
        ("language not in ('en')", "bc7"),
        (r'language == "f\"r"', "c"),
        ('language == "EN"', ""),
        ('language has "en"', "a"),
        ('genres has any ("epic", "crime")', "a"),
        ('authors has all ("Ann", "Bo")', "b"),
        ('authors in ("Bo")', "bc"),
        (f"authors in {(*'0123456789', 'Ann')}", "ab"),
        ("genres is missing", "c7"),
        ("sale IS NOT NULL", "ab"),
        ("signed", "a"),
        ("signed == false", "b"),
        ("available", "abc"),
        ("`page count` < 100", "c"),
        ('item_id in ("a", 7, "unheard of")', "a7"),
        ("price < 6 or price > 15 and signed", "a"),
        ("(price < 6 or price > 15) and not signed", "b"),
        ("age < 30 days", "a"),
        ("age > 1y", "b"),
        ("age(restocked) <= 36 hours", "b"),
        ("published_at > now - 2 weeks", "a"),
        ("published_at < 2029-06-01", "b"),
        ('restocked == "2029-12-30T13:00+01:00"', "b"),
        ('restocked == "soon"', "7"),
        ("topic is missing and not topic == 1", "abc7"),
    ],
)
def test_the_language(text, expected):
    assert passing(text) == expected


@pytest.mark.parametrize(
    ("text", "context", "expected"),
    [
        ("authors has item.authors", "a", "ab"),
        ("authors has item.authors", "c", "bc"),
        ("authors in item.authors", "7", ""),
        ("price < item.price", "c", "a"),
        ("price < item.price", "ab", "ac"),
        ("price < item.price", "7", ""),
        ("price >= item.price * 2 + 5", "a", "b"),
        ("published_at < item.published_at - 1 year", "a", "b"),
        ("language != item.language", "a", "bc7"),
        ("item_id == item.item_id", "b", "b"),
    ],
)
def test_the_context_items_fields(text, context, expected):
    assert mentions_context(text)
    assert passing(text, context=context) == expected


@pytest.mark.parametrize(
    ("text", "position", "words"),
    [
        ("price < 5 and genre has 'x'", 14, "Did you mean `genres`?"),
        ("price < item.Prise", 13, "Did you mean `price`?"),
        ("language == en", 12, "in quotes"),
        ("price == null", 9, "is missing"),
        ("price < '5'", 8, "without quotes"),
        ("language < 'f'", 0, "numbers and dates"),
        ("price has 5", 0, "lists of text"),
        ("language == item.price", 17, "holds text"),
        ("published_at > 5", 15, "holds dates"),
        ("published_at > 2030-02-30", 15, "no such date"),
        ("price < 3 days", 0, "an age"),
        ("price < 1e999", 8, "too large"),
        ("price <", 7, "a value, but the filter ends"),
        ("(price < 5", 10, "`)`"),
        ("price < 5)", 9, "`and` or `or`"),
        ("price < 5 && signed", 10, "Write `and`"),
        ("language == 'en", 12, "never closed"),
        ("language == '\ud800'", 13, "this character"),
        ("__import__('os')", 11, "a field"),
        ("(" * 21 + "signed" + ")" * 21, 20, "20 levels"),
        ("not " * 21 + "signed", 80, "20 levels"),
        ("signed".ljust(2001), 2000, "2,000 characters"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_mistake_has_a_position_and_a_fix(text, position, words):
    error = refusal(text)
    assert error.position == position
    assert words in str(error)


def test_filters_at_the_limits_pass():
    assert passing("(" * 20 + "signed" + ")" * 20) == "a"
    assert passing(" or ".join(["signed"] * 200)) == "a"
    assert passing(("not " * 20 + "(") * 20 + "signed" + ")" * 20) == "a"


def test_a_private_field_is_like_one_that_does_not_exist():
    visible, without = {"price"}, Catalog.of([{"item_id": "a", "price": 1}])
    assert passing("supplier == 'Acme'") == "7"
    assert passing("price < 6", visible=visible) == "a"
    for text in ["supplier == 'Acme'", "suplier is missing", "price < item.sale", "price < sale"]:
        error = refusal(text, visible=visible, context="a")
        assert str(error) == str(refusal(text, catalog=without, visible=visible, context="a"))
        assert "Did you mean `s" not in str(error)
    assert "no field" in str(refusal("age < 3 days", visible=visible))
    assert "no field" in str(refusal("topic == 1", visible=visible))


def test_a_date_with_no_zone_is_in_the_operators():
    items = [{"item_id": "a", "published_at": "2030-01-01T03:00:00+00:00"}]
    text = "published_at < 2030-01-01"
    assert passing(text, Catalog(zone=ZoneInfo("America/New_York")).edited(items)) == "a"
    assert passing(text, Catalog.of(items)) == ""


def test_a_result_is_kept_until_time_or_an_edit_changes_it():
    text = "age < 30 days"
    assert BOOKS.matching(text, at=NOW) is BOOKS.matching(text, at=NOW + DAY)
    assert passing(text, at=NOW + 20 * DAY) == ""
    assert passing(text, at=NOW + 20 * DAY - 1) == "a"

    catalog = Catalog.of([{"item_id": "a", "price": 1}, {"item_id": "b", "price": 2}])
    assert passing("price < item.price", catalog, "b") == "a"
    catalog = catalog.edited([{"item_id": "b", "price": 0}])
    assert passing("price < item.price", catalog, "b") == ""


def test_jumbled_filters_give_a_result_or_a_clear_refusal():
    rng = random.Random(0)
    names = [*BOOKS.field_types, "topic", "item_id", "age"]
    fields = [f"`{name}`" for name in names]
    values = [*fields, *(f"item.{field}" for field in fields), "now", "now + 9e9", "2 days", "true"]
    values += ["1", "1e300", "''", "'en'", "2030-01-01", "'0001-01-01'", "price * 1e308 + 1e308"]
    relations = ["==", "!=", "<", ">=", "has", "has any", "has all", "in", "not in", "is"]
    results = 0
    for _ in range(3000):
        value = rng.choice(["{}", "{}", "({0}, {0})"]).format(rng.choice(values))
        with contextlib.suppress(BadInput):
            passing(f"{rng.choice(fields)} {rng.choice(relations)} {value}", context="ab")
            results += 1
    assert results > 100


def random_filter(rng, depth=0):
    """Its text, and a function of an item and a time that says the same."""
    if depth < 3 and (shape := rng.choice(["and", "or", "not", None, None])):
        (left, first), (right, second) = (
            random_filter(rng, depth + 1),
            random_filter(rng, depth + 1),
        )
        if shape == "not":
            return f"not ({left})", lambda item, at: not first(item, at)
        join = all if shape == "and" else any
        return f"({left}) {shape} ({right})", lambda *args: join([first(*args), second(*args)])
    n, tag = rng.randrange(4), rng.choice("xyz")
    sign, holds = rng.choice([("<", operator.lt), (">=", operator.ge), ("==", operator.eq)])
    return rng.choice(
        [
            (f"price {sign} {n}", lambda item, _: "price" in item and holds(item["price"], n)),
            (f"tags has '{tag}'", lambda item, _: tag in item.get("tags", [])),
            ("tags is missing", lambda item, _: not item.get("tags")),
            (
                f"age {sign} {n} minutes",
                lambda item, at: (
                    "published_at" in item and holds(at - item["published_at"], 60 * n)
                ),
            ),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_cached_filters_agree_with_a_slow_twin_through_edits_and_time(seed):
    rng = random.Random(seed)

    def item(number):
        fields = {
            "price": rng.randrange(4),
            "tags": rng.sample("xyz", rng.randrange(3)),
            "published_at": 60 * rng.randrange(6),
        }
        return {"item_id": number} | {name: v for name, v in fields.items() if rng.random() < 0.8}

    items = [item(number) for number in range(20)]
    catalog, filters = Catalog.of(items), [random_filter(rng) for _ in range(10)]
    for step in range(60):
        number = rng.randrange(len(items) + 2) % (len(items) + 1)
        items[number : number + 1] = [item(number)]
        catalog, at = catalog.edited([items[number]]), 7.5 * step
        for text, twin in rng.sample(filters, 5):
            assert catalog.matching(text, at=at).tolist() == [twin(item, at) for item in items], (
                text
            )
