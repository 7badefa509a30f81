from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from handsell.errors import BadInput
from handsell.tables.text import BLOCK_BYTES

MOMENT = datetime(2024, 1, 31, 15, 5, tzinfo=UTC)


@pytest.fixture
def column(events):
    """One field of the events in a file that has these cells in one column."""

    def read(name, *cells, field=None, separator=",", **options):
        rows = [["session_id", "item_id", name], *(["s", "a", f'"{cell}"'] for cell in cells)]
        found = events("\n".join(map(separator.join, rows)), **options)
        return [event.get(field or name) for event in found]

    return read


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T15:05:00Z",
        "2024-01-31 15:05",
        "2024-01-31 15:05:00.000000000",
        "2024-01-31 15:05:00 UTC",
        "2024-01-31T20:35:00+05:30",
        "2024-01-31 10:05:00 -0500",
        "2024-01-31 07:05 PST",
        "2024/01/31 15:05:00",
        "31/01/2024 15:05",
        "31.01.2024, 15:05:00",
        "1/31/24 3:05 PM",
        "31 Jan 2024 15:05",
        "31-JAN-24 15:05",
        "January 31st, 2024 at 3:05pm",
        "Wed, 31 Jan 2024 15:05:00 GMT",
        "Wed Jan 31 15:05:00 +0000 2024",
        "Wed Jan 31 2024 16:05:00 GMT+0100 (Central European Standard Time)",
        "20240131150500",
        "1706713500",
        "1706713500.0",
        "1706713500000",
        "1706713500000000",
        "45322.6284722222",
        "45322,6284722222",
    ],
)
def test_the_usual_spellings_of_a_time_agree(column, cell):
    assert column("timestamp", cell) == [MOMENT]
    assert column("timestamp", cell, "NA", "Jan 31 2024 15:05") == [MOMENT, None, MOMENT]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-30",
        "13/13/2024",
        "2024-01-31 24:30",
        "soon",
        "7",
        "1900-01-01",
        "9999-12-31",
        "2024-01-31 10:00 IST",
        "nan3",
    ],
)
def test_what_is_no_time_is_a_bad_row(column, cell):
    with pytest.raises(BadInput, match=f'line 3: timestamp "{cell}" is'):
        column("timestamp", "2024-01-31", cell)


def test_a_timestamp_that_only_counts_gets_the_flags_for_it(column):
    with pytest.raises(BadInput, match="--ordered --ignore timestamp"):
        column("timestamp", "1", "2")


def test_day_and_month_are_never_guessed(column):
    with pytest.raises(BadInput, match=r'line 3: .*"01/02/2024".*--date-order dmy'):
        column("timestamp", "01/01/2024", "01/02/2024")
    with pytest.raises(BadInput, match="--date-order ymd"):
        column("timestamp", "24-01-15")
    assert column("timestamp", "01/02/2024", date_order="dmy")[0].month == 2
    assert column("timestamp", "01/02/2024", date_order="mdy")[0].month == 1
    assert column("timestamp", "03/03/2024")[0].month == 3
    with pytest.raises(BadInput, match=r"line 3: .*day first"):
        column("timestamp", "13/01/2024", "01/13/2024")


def test_a_late_row_settles_the_date_order_for_the_whole_file(events):
    filler = "x" * 1000
    early = f"1,a,01/02/2024,{filler}\n" * (BLOCK_BYTES // 1000 + 1)
    found = events(f"user,item,date,note\n{early}1,a,01/13/2024,\n")
    assert {event["timestamp"].month for event in found} == {1}


def test_only_times_with_no_zone_are_in_the_operators(column):
    cells = [
        "2024-03-31 00:30",
        "2024-03-31 12:00",
        "2024-07-01",
        "2024-07-01T12:00Z",
        "1719835200",
    ]
    found = column("timestamp", *cells, zone=ZoneInfo("Europe/London"))
    assert [moment.hour for moment in found] == [0, 11, 23, 12, 12]


def test_a_date_and_a_time_column_are_joined(events):
    assert events("user,item,Date,Time\n1,a,31/01/2024,15:05\n")[0]["timestamp"] == MOMENT
    saved = "user,item,Order Date,Order Time\n1,a,31/01/2024,15:05\n"
    assert events(saved, columns={"timestamp": "Order Date"})[0]["timestamp"] == MOMENT
    assert events("user,item,time\n1,a,1706713500\n")[0]["timestamp"] == MOMENT


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1,234.5", "1,234", "2"], ",", [1234.5, 1234, 2]),
        (["1.234", "1.234,5"], ";", [1234, 1234.5]),
        (["1\u00a0234,5", "0,5"], ";", [1234.5, 0.5]),
        (["1.234"], ",", [pytest.approx(1.234)]),
        (["$2.50", "(3)", "3-", "−3", "1.5E+2", "１２"], ",", [2.5, -3, -3, -3, 150, 12]),
        (["NULL", "n/a", "NaN", "1"], ",", [None, None, None, 1]),
    ],
)
def test_numbers_as_people_write_them(column, cells, separator, numbers):
    assert column("value", *cells, separator=separator) == numbers


def test_a_decimal_mark_is_never_guessed(column, events):
    with pytest.raises(BadInput, match=r'line 2: value "1,234" .*--decimal'):
        column("value", "1,234")
    with pytest.raises(BadInput, match="--decimal"):
        column("value", "1.234", separator=";")
    assert column("value", "1,250", decimal=",") == [1.25]
    assert column("value", "1,250", decimal=".") == [1250]
    assert events("user;item;value;price\n1;a;1.250;2,50\n")[0]["value"] == 1250
    assert events("user\titem\tvalue\tprice\n1\ta\t1.250\t2,50\n")[0]["value"] == 1250


@pytest.mark.parametrize("cell", ["inf", "1e400", "1e10", "about 3", "#DIV/0!", "1.2.3", "--1"])
def test_what_is_no_number_is_a_bad_row(column, cell):
    with pytest.raises(BadInput, match="line 3: value"):
        column("value", "1", cell)


def test_ids_stay_text_but_for_a_spreadsheets_point(column):
    cells = ["17850.0", "100.00", "007", "85123A", "1e5", "NA", "NULL", ""]
    assert column("user_id", *cells) == ["17850", "100", "007", "85123A", "1e5", None, None, None]
    assert column("user_id", "1,000") == ["1,000"]
    assert column("user_id", "1.0", "1.1") == ["1.0", "1.1"]


@pytest.mark.parametrize("cell", ["x" * 257, "..", "a\tb", "a\0b"])
def test_what_is_no_id_is_a_bad_row(column, cell):
    with pytest.raises(BadInput, match=r"line 2: user_id .* is not an id"):
        column("user_id", cell)


def test_an_invoice_file_gives_purchases_guests_baskets_and_returns(events):
    found = events(
        "InvoiceNo,StockCode,Description,Quantity,CustomerID\n"
        "1,a,Mug,6,17850.0\n2,b,Cup,1,\nC3,a,Mug,-2,17850.0\n4,a,Mug,0,17850.0\n"
    )
    assert found == [
        {"user_id": "17850", "order_id": "1", "item_id": "a", "type": "purchase", "quantity": 6},
        {"order_id": "2", "item_id": "b", "type": "purchase", "quantity": 1},
        {"user_id": "17850", "order_id": "C3", "item_id": "a", "type": "return", "quantity": 2},
    ]


def test_a_view_with_a_quantity_of_zero_is_kept(events):
    assert events("user,item,type,qty\n1,a,view,0\n") == [
        {"user_id": "1", "item_id": "a", "type": "view"}
    ]


def test_a_row_needs_a_visitor(events):
    with pytest.raises(BadInput, match="line 3: it has no user or session"):
        events("user,session,item\nNA,s,a\nNA,NA,b\n")


def test_zero_means_not_rated_only_below_a_scale(column):
    assert column("rating", "0", "7", field="value") == [None, 7]
    assert column("rating", "0", "1", field="value") == [0, 1]
    assert column("rating", "0", "-5", "5", field="value") == [0, -5, 5]
    assert column("rating", "0", "7", field="value", rating_scale=(0, 10)) == [0, 7]
    assert column("rating", "0", "1", field="value", rating_scale=(1, 10)) == [None, 1]
    assert column("Book-Rating", "0", "7", field="value", columns={"value": "3"}) == [None, 7]
    assert column("value", "0", "7", default_type="rating") == [None, 7]
    assert column("value", "0", "7", default_type="view") == [0, 7]


def test_types_are_known_in_any_spelling_and_default_by_the_flag(column):
    cells = ["View", "addtocart", "Add to cart", "transaction", ""]
    found = column("type", *cells, default_type="click")
    assert found == ["view", "add_to_cart", "add_to_cart", "purchase", "click"]
    with pytest.raises(BadInput, match='"share" is not one of interaction, purchase'):
        column("type", "share")
    with pytest.raises(BadInput, match="--type share is unknown"):
        column("type", "view", default_type="share")
    assert column("type", "Hardcover", ignore=["type"]) == ["interaction"]
