"""However a table was saved, it reads the same, or the error names the cause."""

import gzip
import json
from datetime import UTC, date, datetime, time

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from handsell.errors import BadInput
from handsell.tables.reading import read_columns
from handsell.tables.text import BLOCK_BYTES, MAX_LINE

CLEAN = "user_id,item_id,rating\n007,Café,4.5\n8,b 2,3\n9,c,1\n"
EVENTS = [
    {"user_id": "007", "item_id": "Café", "type": "rating", "value": 4.5},
    {"user_id": "8", "item_id": "b 2", "type": "rating", "value": 3},
    {"user_id": "9", "item_id": "c", "type": "rating", "value": 1},
]
RECORDS = [{"userId": e["user_id"], "movieId": e["item_id"], "rating": e["value"]} for e in EVENTS]
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "spaces": CLEAN.replace("b 2", '"b 2"').replace(",", "  "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "windows-1252 with cr": CLEAN.replace("\n", "\r").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title rows": "Ratings report\n\n" + CLEAN,
    "padded title rows": "Ratings report,,\n,,\nExported,2024-01-31,\n" + CLEAN,
    "a title that is a column's name": "Rating\n" + CLEAN,
    "comments": "# Exported today\n" + CLEAN.replace("8,", "# checked\n8,"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "a rule and a count from an SQL shell": CLEAN.replace("\n", "\n---,---,---\n", 1)
    + "(3 rows)\n",
    "ids kept as text by a formula": CLEAN.replace("007", '="007"'),
    "blank rows": CLEAN.replace("\n", "\n\n   \n,,\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("Café", "\u00a0Café"),
    "padded quotes": CLEAN.replace(",b 2,", ', "b 2" ,'),
    "all quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "files joined end to end": CLEAN.replace("9,", "user_id,item_id,rating\n9,"),
    "totals": CLEAN + "Total,,8.5\n",
    "pandas index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "other names": CLEAN.replace("user_id,item_id,rating", "User-ID, ISBN ,BOOK RATING"),
    "json": json.dumps(RECORDS),
    "json, indented": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "json in an envelope": json.dumps({"page": 1, "events": RECORDS}),
    "json in two envelopes": json.dumps({"request_id": 1, "data": {"events": RECORDS}}),
    "json lines that hold objects": "\n".join(
        json.dumps({"user": r["userId"], "item": r["movieId"], "stars": r["rating"], "at": [{}]})
        for r in RECORDS
    ),
    "json lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "nested json": json.dumps(
        [{"user": {"id": r["userId"]}, "item": r["movieId"], "stars": r["rating"]} for r in RECORDS]
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(events, way):
    assert events(SAVED[way]) == EVENTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN + "10,d\n", "line 5: it has 2 cells where the table has 3"),
        (CLEAN + "10,d,4,5\n", "line 5: it has 4 cells"),
        (CLEAN.replace("b 2", '"b 2'), "line 3: a quote is not closed"),
        ("Title\n\n" + CLEAN + "\n10,d,good\n", 'line 8: rating "good" is not a number'),
        ('user,item,note\n1,a,"two\nlines"\n2,,x\n', "line 4: it has no item"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        (CLEAN.replace("é", "e").encode("utf-16-le"), "--encoding utf-16-le"),
        (CLEAN.replace("Café", "Ťažký").encode("cp1250"), "line 2: .*--encoding"),
        (b"PK\3\4 and no more", "not a readable workbook"),
        (b"PAR1 and no more", "Parquet file cannot be read"),
        ('[{"user": 1, "item": 2},\n{]', "line 2: it is not JSON"),
        ('{"user": 1, "item": 2}\n{"user": 1, "item": "\\ud800"}', "line 2: it is not JSON"),
        ('{"user": 1, "item":\n{"user": 1, "item": 2}', "line 1: it is not JSON"),
        pytest.param('[{"a":' * 10_000, "it is not JSON", id="endless nesting"),
        ('[{"user": 1, "item": 2}, 3]', "record 2: it is not a JSON object"),
        ("user,item" + ",x" * 1000 + "\n1,2" + ",3" * 1000, "the limit is 1,000"),
        pytest.param("x" * (MAX_LINE + 1), "a line of over 16 MiB", id="one endless line"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(events, content, message):
    with pytest.raises(BadInput, match=message):
        events(content)


def test_a_missing_file_and_a_folder_are_named(events, tmp_path):
    with pytest.raises(BadInput, match=r"gone\.csv cannot be read"):
        events(tmp_path / "gone.csv")
    with pytest.raises(BadInput, match="is a folder"):
        events(tmp_path)


def test_a_json_document_may_be_one_line_of_any_length(events, monkeypatch):
    monkeypatch.setattr("handsell.tables.text.BLOCK_BYTES", 1001)
    monkeypatch.setattr("handsell.tables.text.MAX_LINE", 1001)
    records = [record | {"note": "é" * 5000} for record in RECORDS]
    assert events(json.dumps(records, ensure_ascii=False)) == EVENTS


def test_one_json_record_is_not_an_envelope(items):
    (item,) = items(json.dumps({"sku": "a", "images": [{"id": "b"}]}))
    assert item["item_id"] == "a"


def test_json_from_python_keeps_long_ids_and_may_hold_nan(events):
    saved = json.dumps([{"user": 10**22 + 1, "item": 2, "value": float("nan")}])
    assert events(saved) == [{"user_id": str(10**22 + 1), "item_id": "2", "type": "interaction"}]


def test_utf16_may_be_cut_anywhere(items, monkeypatch):
    monkeypatch.setattr("handsell.tables.text.BLOCK_BYTES", 32)
    saved = "id,title\n" + "".join(f"{n},{'😊' * n}\n" for n in range(1, 20))
    assert [i["title"] for i in items(saved.encode("utf-16"))] == ["😊" * n for n in range(1, 20)]


def test_the_encoding_can_be_named(events):
    saved = CLEAN.replace("Café", "Чай").encode("cp1251")
    assert events(saved, encoding="cp1251")[0]["item_id"] == "Чай"
    with pytest.raises(BadInput, match="klingon is unknown"):
        events(saved, encoding="klingon")


def test_quotes_that_break_the_rules_swallow_nothing(items):
    saved = 'id\ttitle\n1\t"Heroes" again\n2\t"Open\n3\tPlain\n4\t12"\n'
    assert [i["title"] for i in items(saved)] == ['"Heroes" again', '"Open', "Plain", '12"']
    assert items('id,title\n1,"The \\"Best\\", by far"\n')[0]["title"] == 'The "Best", by far'


def test_a_file_of_many_blocks_keeps_its_cells_lines_and_encoding(items):
    story = "line\n" * 4000
    count = BLOCK_BYTES // len(story) + 5
    saved = (
        "id,description\n" + "".join(f'{n},"{story}end"\n' for n in range(count)) + "last,Café\n"
    )
    found = items(saved.encode("cp1252"))
    assert [item["description"] for item in found] == [story + "end"] * count + ["Café"]
    with pytest.raises(BadInput, match=f"line {saved.count(chr(10)) + 1}: it has 3 cells"):
        items(saved + "a,b,c\n")


def test_two_possible_columns_are_shown_with_the_flags_that_choose(items):
    saved = "book_id,isbn,title\n1,0439023483,Emma\n"
    with pytest.raises(BadInput, match=r"(?s)Emma.*--map item_id=book_id or --map item_id=isbn"):
        items(saved)
    assert items(saved, columns={"item_id": "Book ID"})[0]["isbn"] == "0439023483"
    with pytest.raises(BadInput, match='Did you mean "book_id"'):
        items(saved, columns={"item_id": "bok_id"})


@pytest.mark.parametrize("saved", ["1::a::5\n2::b::3\n", "ann,a,rating\nann,b,rating\n"])
def test_a_file_with_no_header_asks_for_positions_and_loses_no_row(events, saved):
    with pytest.raises(BadInput, match=r"(?s)no header.*--map user_id=1 --map item_id=2"):
        events(saved)
    assert [e["item_id"] for e in events(saved, columns={"user_id": "1", "item_id": "2"})] == [
        "a",
        "b",
    ]


def test_data_that_looks_like_names_is_not_taken_for_the_header(items):
    assert [item["item_id"] for item in items("sku,kind,kin\n1,Cup,Mug\n2,Book,Movie\n")] == [
        "1",
        "2",
    ]


def test_an_unknown_first_row_is_a_header_only_on_evidence(events):
    columns = {"user_id": "1", "item_id": "2"}
    assert len(events("Kunde,Ware\n1,a\n2,b\n", columns=columns)) == 2
    with pytest.raises(BadInput, match="--header or --no-header"):
        events("Kunde,Ware\nann,a\nbob,b\n", columns=columns)
    assert len(events("Kunde,Ware\nann,a\nbob,b\n", columns=columns, header=True)) == 2
    assert len(events("Kunde,Ware\nann,a\nbob,b\n", columns=columns, header=False)) == 3


def test_parquet_keeps_long_ids_that_became_floats(events, tmp_path):
    moment = datetime(2024, 1, 31, 10, tzinfo=UTC)
    table = {
        "user": [9780439023481.0, float("nan")],
        "session": [None, b"s"],
        "item": pa.array(["007", "a"]).dictionary_encode(),
        "timestamp": pa.array([moment, None], pa.timestamp("ns", "Asia/Tokyo")),
    }
    pyarrow.parquet.write_table(pa.table(table), tmp_path / "e.parquet")
    assert events(tmp_path / "e.parquet") == [
        {"user_id": "9780439023481", "item_id": "007", "timestamp": moment, "type": "interaction"},
        {"session_id": "s", "item_id": "a", "type": "interaction"},
    ]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, 1):
                sheet.write_row(number, 1, row)
    return path


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(events, tmp_path):
    header = ["Customer", "ISBN", "Date", "Time"]
    row = ["007", 9780439023481, date(2024, 2, 1), time(9, 30)]
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Orders=[["Orders"], [], header, row])
    moment = datetime(2024, 2, 1, 9, 30, tzinfo=UTC)
    expected = {"user_id": "007", "item_id": "9780439023481", "timestamp": moment}
    assert events(path) == [expected | {"type": "interaction"}]

    path = workbook(tmp_path / "b.xlsx", May=[header, row], June=[header, row, ["8"]])
    with pytest.raises(BadInput, match='--sheet "May"'):
        events(path)
    with pytest.raises(BadInput, match="row 4: it has no ISBN"):
        events(path, sheet="June")


def test_a_workbooks_numbers_are_exact_and_its_text_is_not_guessed(items, tmp_path):
    assert (
        items(workbook(tmp_path / "a.xlsx", A=[["id", "mass"], ["a", 1.234]]))[0]["mass"] == 1.234
    )
    with pytest.raises(BadInput, match="--decimal"):
        items(workbook(tmp_path / "b.xlsx", A=[["id", "mass"], ["a", "1.234"]]))


@pytest.mark.parametrize("saved", ["ann\n7\n", "Customer ID\nann\n7\n"])
def test_a_list_of_ids_needs_no_header(save, saved):
    assert list(read_columns(save(saved), ["user_id"], [["user_id"]])) == [
        {"user_id": ["ann", "7"]}
    ]


def test_columns_of_ids_can_be_read_by_name(save):
    path = save("History,Product ID\n1 2,17850.0\n,007\n")
    found = read_columns(path, ["user_id", "history", "item_id"], [["user_id", "history"]])
    assert list(found) == [{"history": ["1 2", None], "item_id": ["17850", "007"]}]
