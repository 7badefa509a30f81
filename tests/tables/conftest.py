import pytest

from handsell.settings import Settings
from handsell.tables.bad_rows import BadRows
from handsell.tables.event_rows import EventFile
from handsell.tables.item_rows import ItemFile
from handsell.tables.table import ReadOptions


@pytest.fixture
def save(tmp_path):
    def save(content, name="file.csv"):
        if not isinstance(content, str | bytes):
            return content
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def events(save):
    """The events in some text, bytes or path, without their missing values."""

    def read(content, default_type=None, rating_scale=None, **options):
        settings = Settings(rating_scale=rating_scale)
        file = EventFile(save(content), ReadOptions(**options), settings, default_type)
        return [{k: v for k, v in row.items() if v is not None} for row in rows_of(file)]

    return read


@pytest.fixture
def items(save):
    def read(content, stored=None, given=None, **options):
        return rows_of(ItemFile(save(content), ReadOptions(**options), stored or {}, given or {}))

    return read


def rows_of(file):
    found, bad = [], BadRows(skip=False)
    for rows in file.table.batches():
        batches = file.convert(rows)
        bad.take(file.table, rows)
        found += [row for batch in batches for row in batch.to_pylist()]
    return found
