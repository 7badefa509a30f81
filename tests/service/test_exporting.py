"""Whatever the store holds comes back unchanged from any export, and is never a formula."""

import csv
import random
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from handsell.errors import BadInput
from handsell.events import Event
from handsell.items import Item
from handsell.service.exporting import export_events, export_items
from handsell.service.home import open_store
from handsell.service.importing import import_events, import_items
from handsell.settings import Settings
from handsell.tables.writing import write_table

ENDINGS = [".csv", ".csv.gz", ".jsonl", ".parquet"]
IDS = [
    *("=1+1", "+1", "-1", "@me", "'=1+1", "''=1", "'Tis", "'", "'007", "007", "17850.0", "1e5"),
    *("NA", "NULL", "None", "-", " a", "a ", "\u00a0", "a,b", 'a"b', '"a"', "a;=b", "a|b", "a/b"),
    *("Total", "item_id", "# a", "Cafe\u0301", "Café", "\ufeffa", "日本語", "9.78E+12", "[]"),
]
TEXTS = [*IDS, "", "true", "12", "1,5", "$5", "1/2/2024", '["a"]', "a\nb", "a\r\nb", "\t=1", "a\n"]
START = datetime(2024, 1, 31, tzinfo=UTC)


@pytest.fixture
def stores(tmp_path):
    homes = [Settings(home=tmp_path / name, timezone="Asia/Tokyo") for name in ("old", "new")]
    with open_store(homes[0]) as old, open_store(homes[1]) as new:
        yield old, new, homes[1]


def contents(reader):
    return sorted((sorted(row.items()) for row in reader.read_all().to_pylist()), key=repr)


@pytest.mark.parametrize("ending", ENDINGS)
def test_items_import_again_unchanged(stores, tmp_path, ending):
    old, new, settings = stores
    pick = random.Random(0).choice
    old.put_items(
        [
            Item(
                item_id=IDS[n] if n < len(IDS) else f"item {n}",
                title=text,
                brand=text,
                sku=text,
                country=text,
                group_id=pick([*IDS, None]),
                published_at=pick([START, datetime(1813, 1, 28, 1, 2, 3, tzinfo=UTC), None]),
                available=pick([True, False, None]),
                tags=[text, *pick([[], ["b"], [pick(TEXTS)]])],
                shop_ids=["1", "2"],
                name=pick([["one"], []]),
                price=pick(["9.99", "12"]),
                genres="a|b",
                signed="true",
                due_date="31/01/2024",
                is_new=pick([0, 1]),
                zip=pick([12345, 7]),
                weight=pick([1.234, -0.1, 1e-9, 2**53, None]),
                restocked=(START + timedelta(microseconds=n)).isoformat(),
                **{"Odd Name": 1.234, "imageUrl": "x", "=sum": True},
            )
            for n, text in enumerate(TEXTS)
        ]
    )
    path = tmp_path / f"items{ending}"
    assert export_items(old, path) == len(TEXTS)

    import_items(new, settings, [path])
    assert new.field_types() == old.field_types()
    assert contents(new.export_items()) == contents(old.export_items())
    assert f"{len(TEXTS)} unchanged" in str(import_items(old, settings, [path]))


@pytest.mark.parametrize("ending", ENDINGS)
def test_events_import_again_unchanged(stores, tmp_path, ending):
    old, new, settings = stores
    pick = random.Random(0).choice
    live = [
        Event(
            **{pick(["user_id", "session_id"]): pick(IDS)},
            item_id=item,
            type=pick(["rating", "purchase", "return", "view"]),
            timestamp=START + timedelta(microseconds=pick(range(10**12))),
            value=pick([0, 4.1, 1.234, -2, None]),
            quantity=pick([1, 0.5, 1000]),
            order_id=pick([item, None]),
            event_id=pick([item, None]),
            recommendation_id=pick([*IDS, None]),
        )
        for item in IDS
    ]
    old.add_events([live])
    (tmp_path / "a.csv").write_text("user,item,order\nu,c,\nu,a,\nu,a,\n,b,basket\n")
    (tmp_path / "b.csv").write_text("user,item\nu,z\nv,y\n")
    import_events(old, settings, [tmp_path / "a.csv"], ordered=True)
    import_events(old, settings, [tmp_path / "b.csv"])
    path = tmp_path / f"events{ending}"
    assert export_events(old, path) == len(IDS) + 6

    import_events(new, settings, [path])
    assert contents(new.export_events()) == contents(old.export_events())
    assert "Added 0 events" in str(import_events(old, settings, [path]))


def test_no_text_in_a_csv_can_be_a_formula(tmp_path):
    table = pa.table(
        {"=sum": TEXTS, "title": TEXTS, "item_id": TEXTS, "tags": [[t, t] for t in TEXTS]}
    )
    write_table(tmp_path / "a.csv", table.to_reader())
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert len(rows) == len(TEXTS) + 1
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert ["'Tis", "'Tis", "'Tis"] in [row[:3] for row in rows]
    assert ["'007", "007", "007"] in [row[:3] for row in rows]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failed_export_leaves_the_earlier_file_alone(tmp_path, ending):
    def batches():
        yield batch
        raise BadInput("midway")

    batch, path = pa.record_batch({"a": ["b"]}), tmp_path / f"a{ending}"
    path.write_text("earlier")
    with pytest.raises(BadInput, match="midway"):
        write_table(path, pa.RecordBatchReader.from_batches(batch.schema, batches()))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_wrong_ending_or_folder_is_named(tmp_path):
    table = pa.table({"a": ["b"]})
    with pytest.raises(BadInput, match=r"must end in \.csv"):
        write_table(tmp_path / "a.txt", table.to_reader())
    with pytest.raises(BadInput, match=r"a\.csv cannot be written: No such file"):
        write_table(tmp_path / "gone" / "a.csv", table.to_reader())
