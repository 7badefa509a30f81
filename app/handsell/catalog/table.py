"""Every item's record, and a column for each field. A catalogue's snapshots share one table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from itertools import islice, repeat
from typing import Any, Self

import numpy as np
import orjson

from handsell.algorithms.arrays import Ints, Mask
from handsell.catalog.columns import (
    Column,
    ListColumn,
    NumberColumn,
    Packed,
    TextColumn,
    assign,
    with_room,
)
from handsell.catalog.memo import COLUMNS_LOCK
from handsell.catalog.texts import Keys, Texts

Record = tuple[int, str, str | None, float | None, bool]  # as named in `Table._put`

STANDARD_FIELDS = {
    "title": "text",
    "description": "text",
    "group_id": "text",
    "published_at": "date",
    "expires_at": "date",
    "available": "boolean",
}
CHUNK = 500  # records parsed at once: few enough that their objects die young

_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d|$)")


def seconds(text: str, zone: tzinfo = UTC) -> float | None:
    """The Unix time of an ISO 8601 date, and None for any other text."""
    if not _DATE.match(text):
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (time if time.tzinfo else time.replace(tzinfo=zone)).timestamp()


class Table:
    def __init__(self, zone: tzinfo):
        self.zone = zone  # of dates that name none
        self.ids = Texts()
        self.keys = Keys(self.ids)
        self.types: dict[str, str] = {}
        self.numbers: dict[str, NumberColumn] = {}
        self.texts: dict[str, TextColumn] = {}
        self.dates: dict[str, NumberColumn] = {}  # to the store, an operator's own dates are text
        self.first_seen = NumberColumn()
        self.absent: Mask = np.empty(0, bool)  # deleted, or a key that no record has filled
        self._documents = Texts()
        self._declare(STANDARD_FIELDS)

    @classmethod
    def unpacked(cls, packed: Packed, zone: tzinfo) -> Self:
        """It takes the arrays as they are, and writes its edits into them."""
        table = cls(zone)
        table._declare(packed["types"])
        table.dates = {name: NumberColumn() for name in packed["dates"]}
        for family, columns in table._families().items():
            for name, column in columns.items():
                vars(column).update(packed[family][name])
        table.ids, table._documents = Texts(**packed["ids"]), Texts(**packed["documents"])
        table.keys, table.absent = Keys(table.ids, **packed["keys"]), packed["absent"]
        return table

    def packed(self) -> Packed:
        """With room to grow, since an array that runs out is copied."""
        self._reserve(len(self.ids) + len(self.ids) // 16)
        self.dates = {
            name: column
            for name, column in self.dates.items()
            if self.types[name] == "date" or not column.missing(slice(None)).all()
        }
        families = {
            family: {name: column.packed() for name, column in columns.items()}
            for family, columns in self._families().items()
        }
        return families | {
            "types": self.types,
            "ids": self.ids.packed(),
            "keys": self.keys.packed(),
            "documents": self._documents.packed(),
            "absent": self.absent,
        }

    def retyped_by(self, types: Mapping[str, str]) -> bool:
        """Whether these types would give one of its fields another."""
        now = {**types, **STANDARD_FIELDS}
        return any(now.get(name) != kind for name, kind in self.types.items())

    def column(self, name: str) -> Column | None:
        return self.texts.get(name) or self.numbers.get(name) or self.dates.get(name)

    def has_document(self, key: int) -> bool:
        return bool(self._documents[key])

    def document(self, key: int) -> dict[str, Any]:
        return orjson.loads(self._documents[key] or "{}")

    def put(self, records: Iterable[Record], types: Mapping[str, str]) -> Ints:
        """Add or replace items, and give the keys of the rows that changed or came to be."""
        size, stream = len(self.ids), iter(records)
        with COLUMNS_LOCK:
            self._declare({**types, **STANDARD_FIELDS})
        changed = []
        while chunk := list(islice(stream, CHUNK)):
            with COLUMNS_LOCK:
                keys = self._put(list({record[0]: record for record in chunk}.values()))
            changed.append(keys[keys < size])
        return np.concatenate([*changed, np.arange(size, len(self.ids), dtype=np.int32)])

    def _declare(self, types: Mapping[str, str]) -> None:
        """Readers may be going through the dictionaries, so these are replaced, never changed."""
        for name, kind in sorted(types.items() - self.types.items()):
            self.texts, self.numbers, self.dates = (
                _without(self.texts, name),
                _without(self.numbers, name),
                _without(self.dates, name),
            )
            if kind in ("text", "list"):
                column = ListColumn if kind == "list" else TextColumn
                self.texts = {**self.texts, name: column(len(self.ids))}
            elif kind == "date":
                self.dates = {**self.dates, name: NumberColumn(len(self.ids))}
            else:
                self.numbers = {**self.numbers, name: NumberColumn(len(self.ids))}
            self.types = {**self.types, name: kind}

    def _put(self, records: Sequence[Record]) -> Ints:
        rows, ids, documents, first_seen, deleted = zip(*records, strict=True)
        keys = np.array(rows, np.int32)
        self._reserve(max(len(self.ids), max(rows) + 1))
        self._documents.put(rows, [document or "" for document in documents])
        self.ids.put(rows, ids)
        self.first_seen.put(keys, first_seen)
        assign(self.absent, keys, np.array(deleted, bool))
        items: list[dict[str, Any]] = [orjson.loads(document or "{}") for document in documents]
        present = set().union(*items)
        for name, kind in self.types.items():
            values: list[Any] = list(map(dict.get, items, repeat(name))) if name in present else []
            if column := self.texts.get(name) or self.numbers.get(name):
                if values:
                    column.put(keys, values)
                else:
                    column.clear(keys)
            if kind == "date" or (kind == "text" and name not in STANDARD_FIELDS):
                self._put_dates(name, keys, values)
        self.keys.put(ids, rows)
        return keys

    def _put_dates(self, name: str, keys: Ints, texts: list[str | None]) -> None:
        times = [seconds(text, self.zone) if text and text[4:5] == "-" else None for text in texts]
        if times.count(None) < len(times):
            if name not in self.dates:
                self.dates = {**self.dates, name: NumberColumn(len(self.ids))}
            self.dates[name].put(keys, times)
        elif name in self.dates:
            self.dates[name].clear(keys)

    def _reserve(self, size: int) -> None:
        for columns in self._families().values():
            for column in columns.values():
                column.reserve(size)
        self.absent = with_room(self.absent, size, True)

    def _families(self) -> dict[str, Mapping[str, Column]]:
        own = {"first_seen": self.first_seen}
        return {"texts": self.texts, "numbers": self.numbers, "dates": self.dates, "own": own}


def _without(columns: dict[str, Any], name: str) -> dict[str, Any]:
    return {other: column for other, column in columns.items() if other != name}


def records_of(
    items: Iterable[Mapping[str, Any]], table: Table
) -> tuple[list[Record], dict[str, str]]:
    """Records and field types, as a store would make them of plain items."""
    kinds = {str: "text", datetime: "text", list: "list", bool: "boolean"}
    records: list[Record] = []
    types: dict[str, str] = {}
    added: dict[str, int] = {}
    for item in items:
        fields = {name: value for name, value in item.items() if value is not None}
        item_id, deleted = str(fields.pop("item_id")), fields.pop("deleted", False)
        for name, value in fields.items():
            types[name] = kinds.get(type(value), "number")
            if STANDARD_FIELDS.get(name) == "date" and types[name] == "number":
                fields[name] = datetime.fromtimestamp(value, UTC)
        key = table.keys.get(item_id)
        key = added.setdefault(item_id, len(table.ids) + len(added)) if key is None else key
        records.append((key, item_id, orjson.dumps(fields).decode(), None, deleted))
    return records, types
