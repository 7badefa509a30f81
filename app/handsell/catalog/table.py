"""Every item's record, and a column for each field. A catalogue's snapshots share one table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from itertools import islice, repeat
from typing import Any

import numpy as np
import orjson

from handsell.algorithms.arrays import Ints, Mask
from handsell.catalog.columns import Column, ListColumn, NumberColumn, TextColumn, with_room
from handsell.catalog.memo import COLUMNS_LOCK

Record = tuple[int, str, bytes | str | None, float | None, bool]  # as named in `Table._put`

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
        self.ids: list[str] = []
        self.keys: dict[str, int] = {}
        self.types: dict[str, str] = {}
        self.numbers: dict[str, NumberColumn] = {}
        self.texts: dict[str, TextColumn] = {}
        self.dates: dict[str, NumberColumn] = {}  # to the store, an operator's own dates are text
        self.first_seen = NumberColumn()
        self.absent: Mask = np.empty(0, bool)  # deleted, or a key that no record has filled
        self._documents: list[bytes | str | None] = []
        self._declare(STANDARD_FIELDS)

    def column(self, name: str) -> Column | None:
        return self.texts.get(name) or self.numbers.get(name) or self.dates.get(name)

    def has_document(self, key: int) -> bool:
        return self._documents[key] is not None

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
        for key, item_id, document in zip(rows, ids, documents, strict=True):
            self.ids[key], self._documents[key] = item_id, document
        self.first_seen.put(keys, first_seen)
        self.absent[keys] = deleted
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
        self.keys.update(zip(ids, rows, strict=True))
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
        for columns in (self.texts, self.numbers, self.dates):
            for column in columns.values():
                column.reserve(size)
        self.first_seen.reserve(size)
        self.absent = with_room(self.absent, size, True)
        self._documents += [None] * (size - len(self.ids))
        self.ids += [""] * (size - len(self.ids))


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
        records.append((key, item_id, orjson.dumps(fields), None, deleted))
    return records, types
