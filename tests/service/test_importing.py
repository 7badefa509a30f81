import csv

import pytest

from handsell.errors import BadInput
from handsell.service.home import open_store
from handsell.service.importing import import_events, import_items
from handsell.settings import Settings

JANUARY = "user,item,date\nann,a,2024-01-05\nann,a,2024-01-05\nbob,b,2024-01-31\n"


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", timezone="Europe/Paris")


@pytest.fixture
def store(settings):
    with open_store(settings) as store:
        yield store


@pytest.fixture
def load(store, settings, tmp_path):
    def load(importer, *contents, **flags):
        paths = [tmp_path / f"{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode("cp1252"))
        return str(importer(store, settings, paths, **flags))

    return load


def items_of(store):
    return {item.pop("item_id"): item for item in store.export_items().read_all().to_pylist()}


def test_an_overlapping_export_adds_only_what_is_new_however_it_is_saved(load, store):
    assert "Added 3 events." in load(import_events, JANUARY)
    later = "Date;Product;Customer\n31.01.2024;b;bob\n01.02.2024;c;bob\n"
    assert "Added 1 events; 4 already in the store" in load(import_events, JANUARY, later)
    assert store.counts().events == 4


def test_one_bad_row_in_the_last_file_imports_nothing(load, store):
    with pytest.raises(BadInput, match=r'(?s)1\.csv, line 5: date "soon".*--skip-bad-rows'):
        load(import_events, JANUARY, JANUARY + "cy,c,soon\n")
    with pytest.raises(BadInput, match=r"1\.csv, line 2"):
        load(import_items, "id,price\na,1\n", "id,price\nb,free\n")
    assert not any(store.counts())


def test_skipped_rows_are_counted_and_written_out(load, store, settings):
    report = load(import_events, JANUARY + "=cy,,soon\ndee\n", skip_bad_rows=True)
    (path,) = settings.data_folder.glob("bad-rows-*.csv")
    assert f"Bad rows skipped: 2. They are in {path}" in report
    assert list(csv.reader(path.read_text().splitlines()))[1:] == [
        ["0.csv", "5", "it has no item", "'=cy |  | soon"],
        ["0.csv", "6", "it has 1 cells where the table has 3 columns", "dee"],
    ]
    assert store.counts().events == 3


@pytest.mark.parametrize(
    ("content", "message"), [("user,item\n", "no rows"), ("user,item\na,\n", "Every row")]
)
def test_a_file_with_nothing_to_import_is_an_error(load, content, message):
    with pytest.raises(BadInput, match=message):
        load(import_events, content, skip_bad_rows=True)


def test_a_dry_run_tells_how_the_file_was_read_and_what_will_hurt(load, store):
    load(import_items, "sku,name\n1,Mug\n")
    rows = [f"{n},{n},1,31/01/2024 10:00,guest,Zoë" for n in range(1, 13)]
    rows += ["20,1,-1,01/03/2024 09:00,7.0,", '21,"9,78E+12",1,01/03/2099 09:00,8.0,']
    header = "InvoiceNo,StockCode,Quantity,InvoiceDate,CustomerID,Name"
    report = load(import_events, "\n".join([header, *rows]), dry_run=True)
    for fact in [
        "14 rows",
        "windows-1252",
        "Zoë",
        "InvoiceDate  timestamp, day first, in time zone Europe/Paris",
        "Name         not used",
        "13 purchase, 1 return",
        "from 2024-01-31 10:00 to 2099-03-01 09:00",
        "match no purchase, and do nothing: 1",
        "Would add 14 events",
        "catalogue lacks: 12",
        '"guest", has 86% of all events',
        "two items or more: 1 of 3",
        "in the future: 1",
        "1 cells of StockCode look like 9.78E+12",
    ]:
        assert fact in report
    assert store.counts().events == 0


def test_a_healthy_file_gets_no_warning(load):
    load(import_items, "id,title\n0,Mug\n1,Cup\n")
    rows = "".join(f"{n // 2},{n % 2}\n" for n in range(100))
    assert "Warning" not in load(import_events, "user,item\n" + rows)


def test_a_column_that_may_matter_is_pointed_out(load):
    report = load(import_events, "user,item,shipped_at,qty_sent\na,b,2024-01-31,2\n")
    assert "--map timestamp=shipped_at" in report
    assert "--map quantity=qty_sent" in report
    assert "--map available='In stock?'" in load(import_items, "id,In stock?\na,0\n")


def test_items_change_only_in_the_columns_present(load, store):
    load(import_items, "id,title,price,brand\na,Mug,3,Acme\nb,Cup,4,Acme\n")
    assert "Added 0 items; 1 changed" in load(import_items, "ID,PRICE,Brand\na,5,\n")
    assert items_of(store) == {
        "a": {"title": "Mug", "price": 5, "brand": None},
        "b": {"title": "Cup", "price": 4, "brand": "Acme"},
    }


def test_an_empty_column_fixes_no_type(load, store):
    load(import_items, "id,pages\na,\n", "id,pages\nb,300\n")
    assert store.field_types() == {"pages": "number"}


def test_a_sync_never_withdraws_an_item_for_a_bad_row(load, store):
    load(import_items, "id,price\na,1\nb,2\nc,3\n")
    with pytest.raises(BadInput, match="--sync would withdraw"):
        load(import_items, "id,price\na,1\nb,free\n", sync=True, skip_bad_rows=True)
    with pytest.raises(BadInput, match=r"1\.csv: it has no items"):
        load(import_items, "id\na\n", "id,title\n", sync=True)
    assert "1 made unavailable" in load(import_items, "id\na\nb\n", sync=True)
    assert [id for id, item in items_of(store).items() if item["available"] is False] == ["c"]
