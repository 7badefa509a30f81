"""A snapshot of the catalogue: what the pipeline reads about items."""

import copy
import re
from bisect import bisect
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, Mask
from handsell.catalog.columns import NO_KEYS, Hashes, Rows
from handsell.catalog.filter_syntax import parse
from handsell.catalog.filters import Evaluation, context_values
from handsell.catalog.memo import Edition, Memo, Moment
from handsell.catalog.popularity import Popularity
from handsell.catalog.table import Record, Table, records_of
from handsell.history import Meanings

if TYPE_CHECKING:
    from handsell.catalog.content import Content

Scales = tuple[tuple[str, float, float], ...]  # each field's name, centre and spread

RANKED_NUMBERS = 4
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(ids?|isbn\d*|asin|sku|ean|upc|gtin)$)|[a-z]I[dD]s?$")


class Catalog:
    """Its arrays keep their length, so a request may hold it while a writer makes the next.

    Snapshots share one table: always edit the newest, from one thread at a time.
    """

    def __init__(self, meanings: Meanings | None = None, zone: tzinfo = UTC):
        self.table = Table(zone)
        self.ids, self.keys = self.table.ids, self.table.keys  # may run ahead of `size`
        self.size = 0
        self.version = 0
        self.field_types = self.table.types
        self.deleted: Mask = np.empty(0, bool)
        self.born: NDArray[np.float64] = np.empty(0)  # published, else first seen, else NaN
        self.newest = NO_KEYS
        self.next_in_group = NO_KEYS  # a ring through each group
        self.meanings = meanings or Meanings.of()
        self.popularity = Popularity.none()
        self.content: Content | None = None
        self.erased: Collection[int] = frozenset()  # visitors
        self._groups: Hashes = np.empty(0, np.uint64)
        self._edition = Edition()
        self._memo = Memo()

    @classmethod
    def of(cls, items: Iterable[Mapping[str, Any]], meanings: Meanings | None = None) -> Self:
        """A catalogue of plain items, keyed in their order."""
        return cls(meanings).edited(items)

    @classmethod
    def over(cls, table: Table, meanings: Meanings) -> Self:
        """The first snapshot of a table that is already filled."""
        empty = cls(meanings).replaced(table=table, ids=table.ids, keys=table.keys)
        return empty._after(np.arange(len(table.ids), dtype=np.int32))

    def edited(self, items: Iterable[Mapping[str, Any]]) -> Self:
        """The next snapshot, with plain items added or replaced."""
        return self.updated(*records_of(items, self.table))

    def updated(self, records: Iterable[Record], field_types: Mapping[str, str]) -> Self:
        """The next snapshot, with the store's records added or replaced."""
        return self._after(self.table.put(records, field_types))

    def _after(self, changed: Ints) -> Self:
        table, new = self.table, copy.copy(self)
        new.size, new.version, new.field_types = len(table.ids), self.version + 1, table.types
        new._edition = self._edition.after(changed, new.size)
        new.deleted = table.absent[: new.size]
        if new.field_types is not self.field_types:
            new._memo = Memo()  # a name in a filter may mean something else now
        new._date(changed)
        new._group(changed)
        if self.content:
            new.content = self.content.updated(new, changed)
        return new

    def replaced(self, **parts: Any) -> Self:
        """The same items with another `popularity`, `content`, `meanings` or `erased`."""
        new = copy.copy(self)
        for name, part in parts.items():
            setattr(new, name, part)
        if "content" in parts:
            new._memo = Memo()  # filters may have read its topics
        return new

    def seen_by(self, moment: float) -> Self:
        """As far as ages go: an undated item that was first seen later has none."""
        undated = self.table.dates["published_at"].missing(slice(self.size))
        born = np.where(undated & (self.born > moment), np.nan, self.born)
        return self.replaced(born=born, newest=_newest_first(born))

    def key_of(self, item_id: str) -> int | None:
        key = self.keys.get(item_id, self.size)
        return key if key < self.size else None

    def fields(self, key: int, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Those of the named fields that the item has, as JSON values; by default all."""
        document = self.table.document(key)
        if names is None:
            return document
        return {name: document[name] for name in names if name in document}

    def labels(self, field: str, key: int) -> Sequence[Hashable]:
        """One for each of the item's values; equal values have equal labels."""
        column = self.table.column(field)
        return column.labels(key) if column else ()

    def having(self, field: str, label: Hashable) -> Mask:
        """The items with one of the labels that `labels` gives."""
        column = self.table.column(field)
        assert column

        def holders(rows: Rows, _: Moment) -> Mask:
            return column.holds_any([label], rows)

        return self._memo.recall(("having", field, label), self._edition, 0, holders)

    def servable(self, at: float) -> Mask:
        return self._memo.recall("servable", self._edition, at, self._servable)

    def hidden(self, at: float) -> Mask:
        """The items whose very existence a visitor should not be able to infer."""
        return self._memo.recall("hidden", self._edition, at, self._hidden)

    def why_unservable(self, key: int, at: float) -> str | None:
        obstacles = self._obstacles(np.array([key], np.int32), Moment(at))
        return next((reason for reason, holds in obstacles.items() if holds[0]), None)

    def matching(
        self,
        filter: str,
        *,
        context: Ints = NO_KEYS,
        at: float,
        visible: Collection[str] | None = None,
    ) -> Mask:
        """The items that pass. `visible` are the fields that the filter's author may know of."""
        tree, context_fields = parse(filter)
        keys = context[context < self.size].tolist() if context_fields else []
        reads = [context_values(self, name, keys) for name in context_fields]

        def passing(rows: Rows, moment: Moment) -> Mask:
            return Evaluation(self, keys, visible, rows, moment).passing(tree)

        name = ("filter", filter, None if visible is None else frozenset(visible), *reads)
        return self._memo.recall(name, self._edition, at, passing)

    def number_scales(self) -> Scales:
        """The best-filled numeric fields. A model keeps these, to read them as it learnt them."""
        filled = {
            name: column.values[: self.size][~column.missing(slice(self.size))]
            for name, column in sorted(self.table.numbers.items())
            if self.field_types[name] == "number" and not _IDENTIFIER.search(name)
        }
        scales = []
        for name in sorted(filled, key=lambda name: -len(filled[name])):
            if len(values := filled[name]) and values.min() < values.max():
                low, centre, high = np.percentile(values, [25, 50, 75]).tolist()
                scales.append((name, centre, high - low or float(np.abs(values - centre).max())))
        return tuple(scales[:RANKED_NUMBERS])

    def numbers(self, scales: Scales) -> Floats:
        """A column for each scale, with long tails drawn in. NaN is missing."""

        def scaled(rows: Rows, _: Moment) -> Floats:
            numbers = np.full((len(self.deleted[rows]), len(scales)), np.nan, np.float32)
            for place, (name, centre, spread) in enumerate(scales):
                if column := self.table.numbers.get(name):
                    with np.errstate(over="ignore"):
                        standard = np.arcsinh((column.values[rows] - centre) / spread)
                    numbers[:, place] = standard.clip(-6, 6)
            return numbers

        return self._memo.recall(scales, self._edition, 0, scaled)

    def _servable(self, rows: Rows, moment: Moment) -> Mask:
        return ~np.logical_or.reduce(list(self._obstacles(rows, moment).values()))

    def _hidden(self, rows: Rows, moment: Moment) -> Mask:
        obstacles = self._obstacles(rows, moment)
        return obstacles["deleted"] | obstacles["not yet published"]

    def _obstacles(self, rows: Rows, moment: Moment) -> dict[str, Mask]:
        published = self.table.dates["published_at"].values[rows]
        expires = self.table.dates["expires_at"].values[rows]
        moment.compared_with(published)
        moment.compared_with(expires)
        return {
            "deleted": self.deleted[rows],
            "unavailable": self.table.numbers["available"].values[rows] == 0,
            "not yet published": published > moment.at,
            "expired": expires < moment.at,
        }

    def _date(self, changed: Ints) -> None:
        """Bring `born` and `newest` up to date. Of two items of one age, the later key is newer."""
        published = self.table.dates["published_at"].values[changed]
        born = np.where(np.isnan(published), self.table.first_seen.values[changed], published)
        if len(self.born) == self.size and np.array_equal(self.born[changed], born, equal_nan=True):
            return
        self.born = _extended(self.born, self.size)
        self.born[changed] = born
        if len(changed) > 100:
            self.newest = _newest_first(self.born)
            return

        def age(key: int) -> tuple[float, int]:
            return (np.inf if np.isnan(self.born[key]) else -self.born[key], -key)

        moved = sorted(set(changed.tolist()), key=age)
        rest = self.newest[~np.isin(self.newest, moved, kind="sort")]
        self.newest = np.insert(rest, [bisect(rest, age(key), key=age) for key in moved], moved)

    def _group(self, changed: Ints) -> None:
        """Link afresh the groups that items joined or left, in a copy: readers may be mid-ring."""
        groups = self.table.texts["group_id"].digests[: self.size]
        before = self._groups
        if len(before) == self.size and np.array_equal(before[changed], groups[changed]):
            return
        touched = np.concatenate([groups[changed], before[changed[changed < len(before)]]])
        members = np.flatnonzero(np.isin(groups, np.unique(touched[touched != 0])))
        members = members[np.argsort(groups[members], kind="stable")]
        _, firsts, sizes = np.unique(groups[members], return_index=True, return_counts=True)
        following = np.roll(members, -1)
        following[firsts + sizes - 1] = members[firsts]
        self._groups, self.next_in_group = groups.copy(), _extended(self.next_in_group, self.size)
        self.next_in_group[changed] = changed
        self.next_in_group[members] = following


def _newest_first(born: NDArray[np.float64]) -> Ints:
    return np.argsort(np.nan_to_num(born, nan=-np.inf), kind="stable")[::-1].astype(np.int32)


def _extended(array: NDArray[Any], size: int) -> NDArray[Any]:
    return np.concatenate([array, np.zeros(size - len(array), array.dtype)])
