"""Evaluating a filter on the catalogue's columns.

A test on a missing value fails, and `not` turns any failure into a pass.
"""

import operator
from collections.abc import Collection, Hashable, Iterable, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Mask
from handsell.catalog.columns import NumberColumn, Rows, TextColumn, hash_of
from handsell.catalog.filter_syntax import (
    Field,
    Joined,
    Literal,
    Negated,
    Node,
    Now,
    Test,
    Value,
    mistake,
    parse,
)
from handsell.catalog.memo import Moment
from handsell.catalog.table import seconds
from handsell.items import composed

if TYPE_CHECKING:
    from handsell.catalog.catalog import Catalog

RELATIONS = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
EXAMPLES = {
    "text": 'text, so compare it with text in quotes, such as "red"',
    "list": 'lists of text, so compare it with text in quotes, such as "red"',
    "number": "numbers, so compare it with a number, without quotes",
    "boolean": "true or false",
    "date": "dates, so compare it with one such as 2030-01-31 or now - 30 days",
    "id": 'ids, so compare it with ids in quotes, such as "17"',
    "topic": "topics, so compare it with a topic's number, its name or one of its terms",
}


def mentions_context(text: str) -> bool:
    """Raises BadInput if the text is no filter."""
    return bool(parse(text).context_fields)


def hint(name: str, known: Iterable[str]) -> str:
    by_lower = {field.lower(): field for field in sorted(known)}
    nearest = get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean `{by_lower[nearest[0]]}`?" if nearest else ""


def context_values(catalog: "Catalog", name: str, context: list[int]) -> Hashable:
    """All that a filter can read of the context in one field: what a cached result depends on."""
    if name in catalog.field_types:
        return tuple(label for key in context for label in catalog.labels(name, key))
    if name == "topic" and catalog.content:
        return tuple(catalog.content.topic_of[context].tolist())
    return tuple(context)


class Evaluation:
    def __init__(
        self,
        catalog: "Catalog",
        context: list[int],
        visible: Collection[str] | None,
        rows: Rows,
        moment: Moment,
    ):
        self.catalog, self.table = catalog, catalog.table
        self.context, self.rows, self.moment = context, rows, moment
        kinds = {"topic": "topic", **self.table.types, **dict.fromkeys(self.table.dates, "date")}
        self.kinds = {name: kinds[name] for name in kinds if visible is None or name in visible}
        self.kinds["item_id"] = "id"

    def passing(self, node: Node) -> Mask:
        match node:
            case Negated(part):
                return ~self.passing(part)
            case Joined(needs_all, parts):
                passing = self.passing(parts[0])
                for part in parts[1:]:
                    passing = (operator.and_ if needs_all else operator.or_)(
                        passing, self.passing(part)
                    )
                return passing
        kind = self._kind(node.field)
        if node.relation == "missing":
            return self._missing(node.field.name, kind)
        if kind == "date" and node.field.name in self.table.texts and self._is_about_text(node):
            kind = "text"  # only some of the field's values look like dates
        if kind in ("number", "boolean", "date"):
            return self._compared(node, kind)
        if node.relation not in ("==", "has"):
            problem = f"`{node.relation}` is for numbers and dates, and `{node.field.name}` is not."
            raise mistake(problem, node.field.position)
        labels = [label for value in node.values for label in self._labels(node.field, kind, value)]
        if kind == "id":
            return np.isin(np.arange(self.catalog.size)[self.rows], labels)
        if kind == "topic":
            return np.isin(self._topics(self.rows), labels)
        return self.table.texts[node.field.name].holds_any(labels, self.rows)

    def _kind(self, field: Field, advice: str = "") -> str:
        if field.name not in self.kinds:
            advice = hint(field.name, self.kinds) or advice
            raise mistake(f"There is no field `{field.name}`.{advice}", field.position)
        return self.kinds[field.name]

    def _value_kind(self, value: Field) -> str:
        advice = " To test for no value, write `is missing`." if value.name == "null" else ""
        return self._kind(value, "" if value.of_context else advice or " Text goes in quotes.")

    def _missing(self, name: str, kind: str) -> Mask:
        if kind == "topic":
            return self._topics(self.rows) == 0
        column = self.table.column(name)
        return column.missing(self.rows) if column else self._none()

    def _is_about_text(self, test: Test) -> bool:
        def is_text(value: Value) -> bool:
            if isinstance(value, Literal):
                return isinstance(value.value, str) and seconds(value.value) is None
            return isinstance(value, Field) and value.of_context and value.name == test.field.name

        return test.relation in ("==", "has") and any(map(is_text, test.values))

    def _labels(self, field: Field, kind: str, value: Value) -> Sequence[int]:
        """What the value stands for, in the field's own terms: hashes, keys or topics."""
        match kind, value:
            case "text" | "list", Literal(str(text)):
                return [hash_of(composed(text))]
            case "text" | "list" | "id", Literal(float(number)) if number.is_integer():
                return self._labels(field, kind, Literal(str(int(number)), value.position))
            case "id", Literal(str(item_id)):
                return [self.catalog.keys.get(item_id, -1)]
            case "topic", Literal(wanted):
                wanted = composed(wanted) if isinstance(wanted, str) else wanted
                topics = self.catalog.content.topics if self.catalog.content else []
                return [t.id for t in topics if wanted in (t.id, str(t.id), t.name, *t.terms)]
            case _, Field(name, _, of_context, factor, offset):
                its_kind = self._value_kind(value)
                if of_context and (factor, offset) == (1, 0):
                    if kind == its_kind == "id":
                        return self.context
                    if kind == its_kind == "topic":
                        return [topic for topic in self._topics(self.context).tolist() if topic]
                    column = self.table.column(name)
                    if kind in ("text", "list") and isinstance(column, TextColumn):
                        return [label for key in self.context for label in column.labels(key)]
        raise _mismatch(field, kind, value)

    def _compared(self, test: Test, kind: str) -> Mask:
        if test.relation == "has":
            problem = f"`has` is for lists of text, and `{test.field.name}` is not one. Use `==`."
            raise mistake(problem, test.field.position)
        own, passing = self._numbers(test.field).values[self.rows], self._none()
        if test.field.name == "available":
            own = np.nan_to_num(own, nan=1)
        for value in test.values:
            if isinstance(value, Now) and kind == "date":
                times = own - value.offset
                self.moment.compared_with(times)
                passing |= RELATIONS[test.relation](times, self.moment.at)
            else:
                for other in self._amounts(test, kind, value):
                    passing |= RELATIONS[test.relation](own, other)
        return passing

    def _amounts(self, test: Test, kind: str, value: Value) -> Iterable[Any]:
        match kind, value:
            case ("number", Literal(float(amount))) | ("boolean", Literal(bool(amount))):
                return [amount]
            case "date", Literal(str(text)) if (time := seconds(text, self.table.zone)) is not None:
                return [time]
            case _, Field(_, _, of_context, factor, offset) if self._value_kind(value) == kind:
                values = self._numbers(value).values[self.context if of_context else self.rows]
                with np.errstate(over="ignore"):
                    amounts = values * factor + offset
                if not of_context:
                    return [amounts]
                amounts = np.unique(amounts[~np.isnan(amounts)])
                return amounts if test.relation == "==" else [*amounts[:1], *amounts[-1:]]
        raise _mismatch(test.field, kind, value)

    def _numbers(self, field: Field) -> NumberColumn:
        return self.table.dates.get(field.name) or self.table.numbers[field.name]

    def _topics(self, rows: Rows | list[int]) -> NDArray[np.int32]:
        content = self.catalog.content
        return (content.topic_of if content else np.zeros(self.catalog.size, np.int32))[rows]

    def _none(self) -> Mask:
        return np.zeros(len(self.catalog.deleted[self.rows]), bool)


def _mismatch(field: Field, kind: str, value: Value) -> Exception:
    return mistake(f"`{field.name}` holds {EXAMPLES[kind]}.", value.position)
