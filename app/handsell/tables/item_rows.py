"""A table's rows as items."""

import re
import shlex
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from handsell.errors import BadInput
from handsell.events import as_id
from handsell.items import BUILT_IN_FIELDS, MAX_LIST_LENGTH, MAX_NUMBER, MAX_TEXT_LENGTH, TYPE_WORDS
from handsell.tables import shopify
from handsell.tables.cells import Column
from handsell.tables.columns import bare, choose_columns, ignored, knows
from handsell.tables.escaping import unescape
from handsell.tables.field_types import Evidence
from handsell.tables.reading import open_table
from handsell.tables.spelling import is_code, is_prose, snake_case
from handsell.tables.table import ReadOptions, Rows, mask, quoted
from handsell.tables.vocabulary import ITEM_FIELDS

BUILT_IN = {"item_id": "id", **BUILT_IN_FIELDS, "group_id": "id"}
_NA_IS_A_VALUE = re.compile(r"title|.*(country|region|continent).*")  # Namibia, North America


class ItemFile:
    def __init__(
        self, path: Path, options: ReadOptions, stored: Mapping[str, str], given: Mapping[str, str]
    ):
        """`stored` are the catalogue's field types, and `given` those that the user named."""
        self.table = table = open_table(path, options, knows(ITEM_FIELDS, options))
        self._variants = shopify.Variants(table) if shopify.is_products(table) else None
        vocabulary = shopify.PRODUCT_FIELDS if self._variants else ITEM_FIELDS
        chosen = choose_columns(table, vocabulary, [["item_id"]])
        self.columns = {field: Column(table, position) for field, position in chosen.items()}
        for position in sorted(set(range(len(table.names))) - {*chosen.values(), *ignored(table)}):
            if field := self._field_name(table.names[position], stored):
                self._add(field, Column(table, position))
        for field, column in self.columns.items():
            column.is_prose = is_prose(field) and (field in BUILT_IN or not self.table.is_export)
            if field not in BUILT_IN:
                column.advice = f" (--field-type {shlex.quote(field)}=text takes any text)"
        self._filled: set[str] = set()
        self.types = self._types(stored, given)

    def convert(self, rows: Rows) -> list[pa.RecordBatch]:
        """The sound rows as items. The others are added to `rows.bad`."""
        if self._variants:
            rows = self._variants.completed(rows)
        items = pa.record_batch({field: self._values(rows, field) for field in self.columns})
        rows.refuse(items["item_id"].is_null(), f"it has no {self.columns['item_id'].label}")
        self._filled.update(f for f in self.columns if items[f].null_count < len(items))
        # A JSON record that lacks a key leaves that field alone, so it goes in a batch without it.
        sound = rows.sound()
        present = [mask(rows.columns[c.position].is_valid()) for c in self.columns.values()]
        items, keys = items.filter(sound), np.transpose(present)[sound]
        changes = np.flatnonzero((keys[1:] != keys[:-1]).any(axis=1)) + 1
        return [
            items[start:end].select(np.flatnonzero(keys[start]).tolist())
            for start, end in pairwise([0, *changes.tolist(), len(items)])
            if start < end
        ]

    def meaning(self, field: str) -> str:
        if field in BUILT_IN:
            return field
        kind = TYPE_WORDS[self.types[field]]
        return kind if field == self.columns[field].name else f"{field}, {kind}"

    def notes(self) -> list[str]:
        notes = [] if "title" in self.columns else ["No column is the title (see --map title=)."]
        stock = self.columns.get("availability") or self.columns.get("in_stock")
        if stock and "available" not in self.columns:
            notes.append(f"To keep sold-out items off the lists, add --map available={stock.flag}")
        return notes

    def stored_types(self) -> dict[str, str]:
        """The types that later files must keep to. A field with no values has none yet."""
        return {field: self.types[field] for field in self._filled}

    def _field_name(self, name: str, stored: Mapping[str, str]) -> str:
        if self.table.is_export or name in stored:
            return unescape(pa.array([name]))[0].as_py()
        return next((field for field in stored if bare(field) == bare(name)), snake_case(name))

    def _add(self, field: str, column: Column) -> None:
        try:
            as_id(field)
        except ValueError:
            raise self.table.error(f"{quoted(field)} cannot be a field's name.") from None
        if field in self.table.options.columns:
            field = f"{field}_in_file"  # --map gave this name to another column
        if field in self.columns:
            first, second = self.columns[field].position + 1, column.position + 1
            raise self.table.error(
                f"columns {first} and {second} are both {field}. "
                f"Add --ignore {second} or --map another_name={second}"
            )
        self.columns[field] = column

    def _types(self, stored: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
        fields = {bare(name): f for f, c in self.columns.items() for name in (c.name, f)}
        for name, kind in given.items():
            if kind not in TYPE_WORDS or fields.get(bare(name), "item_id") in BUILT_IN:
                own = ", ".join(field for field in self.columns if field not in BUILT_IN)
                raise BadInput(
                    f"--field-type {name}={kind}: give one of the file's own fields ({own}) "
                    f"and one of {', '.join(TYPE_WORDS)}."
                )
        types = {**stored, **{fields[bare(name)]: kind for name, kind in given.items()}, **BUILT_IN}
        evidence = {f: Evidence(column, f) for f, column in self.columns.items() if f not in types}
        for rows in self.table.batches() if evidence else []:
            for each in evidence.values():
                each.add(rows)
        return {f: types.get(f) or evidence[f].field_type() for f in self.columns}

    def _values(self, rows: Rows, field: str) -> pa.Array:
        column = self.columns[field]
        match self.types[field]:
            case "id":
                return column.ids(rows)
            case "date":
                return column.times(rows)
            case "boolean":
                return column.booleans(rows)
            case "number":
                numbers = column.numbers(rows)
                rows.refuse(
                    pc.greater(pc.abs(numbers), float(MAX_NUMBER)), f"{column.label} is too large"
                )
                return numbers
            case "list":
                lists = column.lists(rows)
                too_long = pc.greater(pc.list_value_length(lists), MAX_LIST_LENGTH)
                rows.refuse(too_long, f"{column.label} has over {MAX_LIST_LENGTH:,} entries")
                _refuse_unstorable(column, rows)
                return lists
        _refuse_unstorable(column, rows)
        if _NA_IS_A_VALUE.fullmatch(field):
            return column.text(rows, missing=["", "NULL", "\\N", "#N/A"])
        return column.codes(rows) if is_code(field) else column.text(rows)


def _refuse_unstorable(column: Column, rows: Rows) -> None:
    cells = rows.columns[column.position]
    too_long = pc.greater(pc.utf8_length(column.unescaped(cells)), MAX_TEXT_LENGTH)
    rows.refuse(too_long, f"{column.label} has over {MAX_TEXT_LENGTH:,} characters")
    rows.refuse(pc.match_substring(cells, "\0"), f"{column.label} holds a NUL character")
