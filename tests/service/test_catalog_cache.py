import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from handsell.catalog.catalog import Catalog
from handsell.items import Item
from handsell.service.backups import back_up, restore
from handsell.service.catalog_cache import FILE_NAME, WORTH_SAVING
from handsell.service.engine import Engine
from handsell.service.home import open_store
from handsell.service.secrets import load_secrets
from handsell.settings import load_settings

FILTERS = [
    "price < 7",
    'tags has "t3" or tags has "new"',
    'brand == "Café 2"',
    'item_id in ["é-5", "late", "none"]',
    "tags is missing",
    "sale < 2030-01-01T02:00:00Z",
]


def load(settings, count=WORTH_SAVING, price=1):
    numbers = range(count)
    rows = {
        "item_id": [f"é-{n}" for n in numbers],
        "brand": [f"Café {n % 5}" for n in numbers],
        "note": ["two\nlines"] * count,
        "price": [price * (n % 50) for n in numbers],
        "tags": [[f"t{n % 7}", f"t{n * price % 11}"][: n % 3] for n in numbers],
        "group_id": [f"g{n // 3}" for n in numbers],
        "sale": ["2030-01-01T00:00:00"] * count,
    }
    with open_store(settings) as store:
        store.import_items([pa.record_batch(rows)])


def edit(store, price=3):
    store.patch_item("é-1", {"price": price, "tags": ["new"], "colour": "red"})
    store.delete_item("é-2")
    store.put_items([Item(item_id="late", price=price, group_id="g0")])


def contents(catalog):
    ids = list(catalog.ids)
    assert [catalog.key_of(item_id) for item_id in ids] == list(range(catalog.size))
    assert [catalog.ids[key] for key in range(catalog.size)] == ids
    arrays = [catalog.servable(0), catalog.born, catalog.newest, catalog.next_in_group]
    arrays += [catalog.matching(text, at=0) for text in FILTERS]
    return (
        ids,
        catalog.key_of("none"),
        [(catalog.fields(key), catalog.labels("tags", key)) for key in range(catalog.size)],
        [array.tobytes() for array in arrays],
    )


def check(engine):
    _, types, records = engine.store.items()
    fresh = Catalog(zone=engine.settings.zone).updated(records, types)
    assert contents(engine.current().catalog) == contents(fresh)


def start(settings):
    """Check what a new worker holds, and tell whether it wrote the file."""
    path = settings.data_folder / FILE_NAME
    before = path.stat().st_mtime_ns if path.exists() else None
    with Engine(settings) as engine:
        check(engine)
    return path.exists() and path.stat().st_mtime_ns != before


@pytest.fixture
def settings(tmp_path):
    settings = load_settings(home=tmp_path / "home")
    load(settings)
    return settings


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_the_file_is_reused_until_it_is_far_behind(database, request, tmp_path):
    url = request.getfixturevalue("postgres_url") if database == "postgres" else None
    settings = load_settings(home=tmp_path, database_url=url)
    load(settings, 100)
    assert not start(settings)
    load(settings)
    assert start(settings)
    assert (settings.data_folder / FILE_NAME).stat().st_mode & 0o777 == 0o600

    with Engine(settings) as engine:
        edit(engine.store)
        check(engine)
        assert not start(settings)
        load(settings, 2 * WORTH_SAVING, price=2)
        assert start(settings)
        assert engine.current().catalog.fields(3)["brand"] == "Café 3"  # from the replaced file
    assert not start(settings)


def test_workers_that_start_together_write_it_once(settings):
    with open_store(settings) as store:
        load_secrets(store, settings)
        before = store.revision().changes
        with ThreadPoolExecutor(3) as pool:
            engines = list(pool.map(Engine, [settings] * 3))
        assert store.revision().changes == before + 1
    for engine in engines:
        with engine:
            check(engine)


@pytest.mark.parametrize("by_hand", [False, True])
def test_it_is_not_used_for_a_store_that_went_back_and_took_another_road(
    settings, tmp_path, by_hand
):
    database = settings.data_folder / "handsell.db"
    back_up(settings, tmp_path / "backup.zip")
    shutil.copy(database, tmp_path / "copy.db")
    with open_store(settings) as store:
        edit(store, price=3)
    assert start(settings)

    if by_hand:
        shutil.copy(tmp_path / "copy.db", database)
    else:
        restore(settings, tmp_path / "backup.zip")
    with open_store(settings) as store:
        edit(store, price=30)
    assert start(settings)


def test_it_is_not_used_for_another_store_zone_or_field_type(settings, tmp_path):
    other = load_settings(home=tmp_path / "other")
    load(other, price=2)
    assert start(other)
    assert start(settings)
    shutil.copy(other.data_folder / FILE_NAME, settings.data_folder)
    assert start(settings)

    assert start(load_settings(home=settings.home, timezone="America/Lima"))

    moment = datetime(2030, 1, 1, tzinfo=UTC)
    with open_store(settings) as store:
        store.import_items([pa.record_batch({"item_id": ["é-0"], "due": [moment.isoformat()]})])
        assert start(settings)
        store.import_items([pa.record_batch({"item_id": ["é-0"], "due": [moment]})])
    with Engine(settings) as engine:
        assert engine.current().catalog.matching("due > 2029-01-01", at=0).sum() == 1


@pytest.mark.parametrize(
    "spoil", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"Caf", b"Bar")]
)
def test_a_damaged_file_is_made_again(settings, spoil):
    assert start(settings)
    path = settings.data_folder / FILE_NAME
    path.write_bytes(spoil(path.read_bytes()))
    path.with_suffix(".draft").write_bytes(b"left by a killed worker")
    assert start(settings)
    assert not path.with_suffix(".draft").exists()


@pytest.mark.parametrize("suffix", [".lock", ".draft"])
def test_a_worker_does_without_a_file_that_it_cannot_write(settings, suffix):
    (settings.data_folder / FILE_NAME).with_suffix(suffix).mkdir()  # which stops even root
    assert not start(settings)
