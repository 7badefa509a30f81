import json
from datetime import UTC, datetime
from functools import partial

import pytest

from handsell.errors import BadInput

day = partial(datetime, tzinfo=UTC)


@pytest.fixture
def field(items):
    def read(name, *cells, **options):
        rows = [f'{n},"{cell}"' for n, cell in enumerate(cell.replace('"', '""') for cell in cells)]
        return [item[name] for item in items("\n".join([f"item_id,{name}", *rows]), **options)]

    return read


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("title", ["1984", "NA", "None", "'71", "A | B"], ["1984", "NA", "None", "'71", "A | B"]),
        ("original_title", ["1984", "2666"], ["1984", "2666"]),
        ("title", ["Cafe\u0301", "two\r\nlines"], ["Café", "two\nlines"]),
        ("brand", ["Acme", "NA", "NULL", "'Tis"], ["Acme", None, None, "'Tis"]),
        ("country", ["NA", "DE"], ["NA", "DE"]),
        ("shelf", ["007", "12"], ["007", "12"]),
        ("isbn13", ["9780439023481", "9780439023482.0"], ["9780439023481", "9780439023482"]),
        ("serial", ["12345678901234567890"], ["12345678901234567890"]),
        ("size", ["38", "40", "XL"], ["38", "40", "XL"]),
        ("year", ["2008.0", "-750", "NA"], [2008, -750, None]),
        ("price", ["£1,299.00", "0.5"], [1299, 0.5]),
        ("price", ["15.00 USD", "EUR 4"], [15, 4]),
        ("in_stock", ["1", "0", "backorder"], [True, False, True]),
        ("signed", ["TRUE", "no", ""], [True, False, None]),
        ("is_signed", ["1", "0"], [True, False]),
        ("volumes", ["1", "0"], [1, 0]),
        ("available", ["In stock", "0", "Y"], [True, False, True]),
        ("released", ["31/01/1899", "2024-02-01"], [day(1899, 1, 31), day(2024, 2, 1)]),
        ("expires_at", ["9999-12-31 23:00-05:00"], [day(9999, 12, 31, 23, 59, 59)]),
        ("due_date", ["45322", "20240201"], [day(2024, 1, 31), day(2024, 2, 1)]),
        ("related", ["1,2,3", "4,5,6"], ["1,2,3", "4,5,6"]),
        ("moods", ["a|b", "c", ""], [["a", "b"], ["c"], None]),
        ("tags", ["a | b", *"cdefghijklmn"], [["a", "b"], *map(list, "cdefghijklmn")]),
        ("moods", ["['a', \"b's\"]", '["c|d"]', "[]"], [["a", "b's"], ["c|d"], []]),
        ("tags", ["gift, tea", "mug"], [["gift", "tea"], ["mug"]]),
        ("genres", ["Body, Mind", "a|b"], [["Body, Mind"], ["a", "b"]]),
        ("authors", ["Austen, Jane"], ["Austen, Jane"]),
        ("moods", ['[" Cafe\u0301 ", ""]'], [["Café"]]),
        ("slogan", ["Mugs | Acme", "Cups"], ["Mugs | Acme", "Cups"]),
    ],
)
def test_a_field_takes_the_type_of_its_cells(field, name, cells, values):
    found = field(name, *cells)
    assert found == values
    assert [isinstance(value, bool) for value in found] == [isinstance(v, bool) for v in values]


def test_a_word_among_prices_is_a_bad_row_unless_they_are_asked_for_as_text(field):
    with pytest.raises(BadInput, match='line 4: price "ask us" is not a number'):
        field("price", "1", "2", "ask us")
    assert field("price", "1", "ask us", given={"Price": "text"}) == ["1", "ask us"]
    with pytest.raises(BadInput, match="--field-type cost=text"):
        field("price", "1", given={"cost": "text"})


def test_a_field_keeps_the_name_and_type_that_the_catalogue_has(items, field):
    assert field("size", "38", stored={"size": "text"}) == ["38"]
    assert field("moods", "calm", stored={"moods": "list"}) == [["calm"]]
    assert items("SKU,Image URL,UnitPrice\na,x,1\n", stored={"imageUrl": "text"}) == [
        {"item_id": "a", "imageUrl": "x", "unit_price": 1}
    ]


def test_columns_can_be_renamed_or_ignored_and_never_overwrite_each_other(items):
    saved = "id,Name,Cost,cost\na,Mug,1,2\n"
    with pytest.raises(BadInput, match="columns 3 and 4 are both cost"):
        items(saved)
    assert items(saved, columns={"price": "3"}, ignore=["4"]) == [
        {"item_id": "a", "title": "Mug", "price": 1}
    ]


def test_json_text_stays_text_unless_its_name_agrees_with_its_look(items):
    record = {
        "id": 1,
        "shelf": "12",
        "brand": " Cafe\u0301",
        "price": "9.50",
        "genres": "a|b",
        "n": [1, 2],
    }
    assert items(json.dumps([record])) == [
        {
            "item_id": "1",
            "shelf": "12",
            "brand": "Café",
            "price": 9.5,
            "genres": ["a", "b"],
            "n": ["1", "2"],
        }
    ]


def test_json_records_keep_their_order_and_change_only_the_keys_that_they_have(items):
    records = [{"price": 1, "brand": "Acme"}, {"brand": None}, {"price": 2}, {"price": 3}]
    found = items(json.dumps([{"id": "a"} | record for record in records]))
    assert found == [{"item_id": "a"} | record for record in records]


@pytest.mark.parametrize(
    ("name", "cell", "cause"),
    [
        ("title", "a\0b", "holds a NUL"),
        ("title", "x" * 100_001, "has over 100,000 characters"),
        ("tags", "x|" * 1001, "has over 1,000 entries"),
        ("price", "1e400", "is too large"),
        ("available", "perhaps", '"perhaps" is not true or false'),
        ("published_at", "soon", '"soon" is not a date'),
    ],
    ids=lambda text: text[:20],
)
def test_what_no_field_can_hold_is_a_bad_row(field, name, cell, cause):
    with pytest.raises(BadInput, match=f"line 2: {name} {cause}"):
        field(name, cell)
