"""A table's rows as events."""

import re
import shlex
from collections import Counter
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from handsell.errors import BadInput
from handsell.events import MAX_AMOUNT
from handsell.settings import Settings
from handsell.tables import shopify
from handsell.tables.cells import Column
from handsell.tables.columns import bare, choose_columns, ignored, knows
from handsell.tables.reading import open_table
from handsell.tables.spelling import matching, snake_case
from handsell.tables.table import Cells, ReadOptions, Rows, by_value, mask
from handsell.tables.vocabulary import EVENT_FIELDS, TYPE_NAMES

_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
_VISITORS = ["user_id", "session_id", "order_id"]
_IDS = [*_VISITORS, "item_id", "event_id", "recommendation_id"]
_MIGHT_MATTER = {
    "timestamp": re.compile(r"date|time|_at$"),
    "user_id": re.compile(r"(user|customer|client|member).*(id|no|number|code|key)$|email"),
    "order_id": re.compile(r"(order|invoice|basket|receipt).*(id|no|number|code|key|ref)$"),
    "quantity": re.compile(r"quantity|qty"),
    "rating": re.compile(r"rating|stars"),
}


class EventFile:
    def __init__(
        self, path: Path, options: ReadOptions, settings: Settings, default_type: str | None
    ):
        if unknown := options.columns.keys() - EVENT_FIELDS.keys():
            raise BadInput(
                f"--map: events have no {min(unknown)}. They have {', '.join(EVENT_FIELDS)}."
            )
        self.table = table = open_table(path, options, knows(EVENT_FIELDS, options))
        vocabulary = shopify.ORDER_FIELDS if shopify.is_orders(table) else EVENT_FIELDS
        chosen = choose_columns(table, vocabulary, [_VISITORS, ["item_id"]])
        self.columns = {field: Column(table, position) for field, position in chosen.items()}
        self._place_time()
        if "value" in chosen and _MIGHT_MATTER["rating"].search(self.columns["value"].name.lower()):
            self.columns.setdefault("rating", self.columns["value"])
        self._value_fields = [field for field in ("rating", "value") if field in self.columns]
        # In other people's files, a position is a slot in a list.
        if table.is_export and "position" in table.names:
            self.columns["position"] = Column(table, table.names.index("position"))

        types, self._rating_scale = settings.event_types, settings.rating_scale
        self._known_types = ", ".join(types)
        self._types = {
            bare(other): name for name, others in TYPE_NAMES.items() for other in others.split()
        }
        self._types |= {bare(name): name for name in types} | {name: name for name in types}
        if default_type and not self._type_named(default_type):
            raise BadInput(f"--type {default_type} is unknown. The types are {self._known_types}.")
        self._given_type = default_type and self._type_named(default_type)
        self._counts: Counter[str] = Counter()

    def convert(self, rows: Rows) -> list[pa.RecordBatch]:
        """The sound rows as events. The others are added to `rows.bad`."""
        found = self._ids(rows)
        if "timestamp" in self.columns:
            found["timestamp"] = self._times(rows)
        if "position" in self.columns:
            found["position"] = self._amounts(rows, "position").cast(pa.int64(), safe=False)
        found["type"] = self._row_types(rows)
        if self._value_fields:
            found["value"] = self._without_unrated(self._values(rows), found["type"])
        nothing_bought = np.zeros(len(rows), np.bool_)
        if "quantity" in self.columns:
            quantity = self._amounts(rows, "quantity")
            found["type"] = self._with_returns(rows, found["type"], quantity)
            none = mask(pc.less(pc.abs(quantity), 1 / MAX_AMOUNT))
            found["quantity"] = pc.if_else(none, None, pc.abs(quantity)).cast(pa.float32())
            # Exports fill the column with 0 for views and clicks, which still count.
            nothing_bought = none & mask(pc.is_in(found["type"], pa.array(["purchase", "return"])))
            self._counts["Rows with a quantity of 0, left out"] += nothing_bought.sum()
        return [pa.record_batch(found).filter(rows.sound() & ~nothing_bought)]

    def meaning(self, field: str) -> str:
        return {"time": "timestamp's time of day", "rating": "value, a rating"}.get(field, field)

    def notes(self) -> list[str]:
        """What was assumed and what was changed, once the file has been read."""
        notes = [f"{what}: {count:,}." for what, count in self._counts.items() if count]
        if "type" not in self.columns and not self._given_type:
            notes.append(f"With no column for it, the type is {self._default_type} (see --type).")
        used = {column.position for column in self.columns.values()} | ignored(self.table)
        unused = [name for n, name in enumerate(self.table.names) if n not in used]
        if unused and not self.table.has_header:
            notes.append("With no header, only the columns that --map names are used.")
        for field, pattern in _MIGHT_MATTER.items():
            likely = [name for name in unused if pattern.search(snake_case(name))]
            if likely and field not in self.columns:
                notes.append(
                    f"If {likely[0]} is the {field}, add --map {field}={shlex.quote(likely[0])}"
                )
        return notes

    def _place_time(self) -> None:
        clock = self.columns.pop("time", None)
        if clock and self.columns.setdefault("timestamp", clock) is not clock:
            first = next(self.table.batches(), None)
            cells = first.columns[clock.position] if first else pa.array([], pa.string())
            if pc.any(matching(cells, r"(1899-12-3\d )?\d\d?:\d\d.*")).as_py():
                self.columns["time"] = clock

    @cached_property
    def _default_type(self) -> str:
        if self._given_type:
            return self._given_type
        telling = {"quantity": "purchase", "rating": "rating", "order_id": "purchase"}
        return next((telling[field] for field in telling if field in self.columns), "interaction")

    def _type_named(self, text: str) -> str | None:
        return self._types.get(text) or self._types.get(bare(text))

    def _row_types(self, rows: Rows) -> Cells:
        if "type" not in self.columns:
            return pa.repeat(self._default_type, len(rows))
        column = self.columns["type"]
        cells = column.text(rows)
        types = by_value(cells, self._type_named, pa.string())
        rows.refuse(
            pc.and_(cells.is_valid(), types.is_null()),
            f"{column.label} {{}} is not one of {self._known_types} (add it under [event_types] "
            f"in handsell.toml, or pass --ignore {column.flag})",
            cells,
        )
        return types.fill_null(self._default_type)

    def _ids(self, rows: Rows) -> dict[str, Cells]:
        ids = {field: self.columns[field].ids(rows) for field in _IDS if field in self.columns}
        for needed in (["item_id"], [field for field in _VISITORS if field in ids]):
            labels = " or ".join(self.columns[field].label for field in needed)
            rows.refuse(
                pc.coalesce(*(ids[field] for field in needed)).is_null(), f"it has no {labels}"
            )
        return ids

    def _times(self, rows: Rows) -> pa.Array:
        column = self.columns["timestamp"]
        cells = rows.columns[column.position]
        advice = f"if it only numbers the rows, pass --ordered --ignore {column.flag}"
        rows.refuse(
            matching(cells, r"\d{1,4}"), f"{column.label} {{}} is no time ({advice})", cells
        )
        times = column.times(rows, self.columns.get("time"))
        absurd = pc.or_(pc.less(times, _EARLIEST), pc.greater(times, _LATEST))
        cause = f"{column.label} {{}} is not between {_EARLIEST.year} and {_LATEST.year}"
        rows.refuse(absurd, cause, cells)
        return times

    def _amounts(self, rows: Rows, field: str) -> pa.Array:
        column = self.columns[field]
        amounts = column.numbers(rows)
        huge = pc.greater(pc.abs(amounts), MAX_AMOUNT)
        rows.refuse(
            huge, f"{column.label} {{}} is over {MAX_AMOUNT:,.0f}", rows.columns[column.position]
        )
        return pc.if_else(huge, None, amounts)

    def _values(self, rows: Rows) -> pa.Array:
        return pc.coalesce(*(self._amounts(rows, f) for f in self._value_fields)).cast(pa.float32())

    def _without_unrated(self, values: pa.Array, types: Cells) -> pa.Array:
        is_zero = pc.and_(pc.equal(values, 0), pc.equal(types, "rating"))
        if not is_zero.true_count or not self._zero_is_unrated:
            return values
        what = 'Ratings of 0, taken as "not rated" (see rating_scale in the settings)'
        self._counts[what] += is_zero.true_count
        return pc.if_else(is_zero, None, values)

    @cached_property
    def _zero_is_unrated(self) -> bool:
        """Not on a scale of thumbs (0 and 1), nor on one that runs below zero."""
        if self.table.is_export:
            return False
        if scale := self._rating_scale:
            return not scale[0] <= 0 <= scale[1]
        highest = 0.0
        for rows in self.table.batches():
            ratings = self._values(rows).filter(pc.equal(self._row_types(rows), "rating"))
            span = pc.min_max(ratings).as_py()
            if (span["min"] or 0) < 0:
                return False
            highest = max(highest, span["max"] or 0)
        return highest != 1

    def _with_returns(self, rows: Rows, types: Cells, quantity: pa.Array) -> Cells:
        negative = pc.less(quantity, 0).fill_null(False)
        if not pc.any(negative).as_py():
            return types
        returnable = pc.is_in(types, pa.array(["purchase", "interaction", "return"]))
        rows.refuse(pc.and_not(negative, returnable), "a {} cannot have a negative quantity", types)
        self._counts["Negative quantities, taken as returns"] += negative.true_count
        return pc.if_else(negative, "return", types)
