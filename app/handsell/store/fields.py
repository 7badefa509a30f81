"""Each item field has one type across the catalogue."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any

import orjson

from handsell.errors import BadInput
from handsell.items import (
    BUILT_IN_FIELDS,
    MAX_FIELDS,
    TYPE_WORDS,
    FieldType,
    as_field_value,
    composed,
)
from handsell.store import clock, state
from handsell.store.database import Connection, Database

_TYPES: dict[type, FieldType] = {
    str: "text",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "list",
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:\d\d)")


def stored_types(source: Connection | Database) -> dict[str, FieldType]:
    return state.get(source, "field_types") or {}


class Typing:
    """Puts the fields of one upload in their stored form, and notes their types."""

    def __init__(self, source: Connection | Database, zone: tzinfo):
        self._zone = zone
        self._stored = stored_types(source) | BUILT_IN_FIELDS
        self._seen: dict[str, tuple[FieldType, str]] = {}  # with the first item to show it

    def conform(
        self, item_id: str, fields: Mapping[str, Any], *, spot_dates: bool = True
    ) -> dict[str, Any]:
        """With `spot_dates`, a new field whose text is a date is a field of dates."""
        conformed = {composed(name): value for name, value in fields.items()}
        for name, value in conformed.items():
            if value is None:
                continue
            first = self._seen.get(name)
            expected = first[0] if first else self._stored.get(name, "date" if spot_dates else None)
            try:
                kind, conformed[name] = self._typed(value, expected)
            except (ValueError, OverflowError) as error:
                raise BadInput(f"{name} of item {item_id!r}: {error}", field=name) from None
            if first is None:
                self._seen[name] = kind, item_id
            elif kind != first[0]:
                raise _mismatch(name, (kind, item_id), first)
        return conformed

    def _typed(self, value: Any, expected: str | None) -> tuple[FieldType, Any]:
        if expected == "date" and isinstance(value, str) and _DATE.match(value):
            with suppress(ValueError):
                value = datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return "date", clock.zoned(value, self._zone).astimezone(UTC).isoformat()
        value = as_field_value(value)
        return _TYPES[type(value)], value

    def checked(
        self, tx: Connection, overwritten: Callable[[str, str], bool]
    ) -> dict[str, FieldType]:
        """The catalogue's types after this upload. One changes only if no item keeps the old."""
        types = stored_types(tx)
        for name, (kind, item_id) in self._seen.items():
            if BUILT_IN_FIELDS.get(name, kind) != kind:
                wanted = TYPE_WORDS[BUILT_IN_FIELDS[name]]
                raise BadInput(f"{name} of item {item_id!r} must be {wanted}", field=name)
            if types.get(name, kind) != kind:
                for holder in _holders(tx, name):
                    if not overwritten(holder, name):
                        raise _mismatch(name, (kind, item_id), (types[name], holder))
            types[name] = kind
        if len(types) > MAX_FIELDS:
            raise BadInput(f"a catalogue has at most {MAX_FIELDS} different fields")
        return types

    def save(self, tx: Connection, overwritten: Callable[[str, str], bool]) -> None:
        types = self.checked(tx, overwritten)
        if types != stored_types(tx):
            state.put(tx, "field_types", types)


def _holders(tx: Connection, name: str) -> Iterator[str]:
    sql = "SELECT id, document FROM visible_items WHERE replace(document, ?, '') <> document"
    for page in tx.pages(sql, orjson.dumps(name).decode() + ":"):
        yield from (item_id for item_id, document in page if name in orjson.loads(document))


def _mismatch(name: str, new: tuple[str, str], old: tuple[str, str]) -> BadInput:
    return BadInput(
        f"{name} is {TYPE_WORDS[new[0]]} in item {new[1]!r} "
        f"but {TYPE_WORDS[old[0]]} in item {old[1]!r}; a field has one type in all items",
        field=name,
    )
