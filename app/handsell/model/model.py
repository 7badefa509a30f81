"""A trained model: arrays that never change, by the store's item keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self, get_type_hints

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import ByItem, Ints, ItemKeys
from handsell.algorithms.fold_in import Factors
from handsell.algorithms.knowledge import Visitors
from handsell.algorithms.links import Links
from handsell.algorithms.ranker import Ranker
from handsell.algorithms.retrieval import Index
from handsell.history import NO_VISITOR
from handsell.model.content import ContentSpace
from handsell.model.manifest import Manifest

FromItems = Annotated[Links, "rows"]
ToItems = Annotated[Links, "values"]
Neighbours = Annotated[Links, "rows", "values"]


class Cooccurrence(NamedTuple):
    """Items in groups, which are visitors or baskets."""

    neighbours: Neighbours
    groups: FromItems
    members: ToItems


class Arrays(NamedTuple):
    factors: Factors
    factor_index: Index
    by_visitor: Cooccurrence
    by_basket: Cooccurrence | None  # None where each visitor's items are their one basket
    predictors: Neighbours
    after: Neighbours
    before: Neighbours
    visitors: Visitors  # the groups of `by_visitor`
    traits: ByItem
    damping: ByItem  # by which co-occurrence's proposals are scaled
    era_ends: NDArray[np.float64]
    unproven: ItemKeys  # with no events, newest first
    content: ContentSpace | None
    by_term: ToItems  # each term's best items
    quotas: Ints  # of the candidate sources, for `for-you`
    ranker: Ranker | None = None  # None with too little to learn from
    repeat_ranker: Ranker | None = None  # None where visitors seldom come back to an item


@dataclass(frozen=True, eq=False)
class Model:
    manifest: Manifest
    item_ids: Sequence[str]
    arrays: Arrays
    version: str = ""

    @property
    def item_count(self) -> int:
        return len(self.item_ids)

    @property
    def content(self) -> ContentSpace | None:
        return self.arrays.content

    @cached_property
    def widest(self) -> int:
        """The most things of one kind that a link can lead to: items, visitors or baskets."""
        tables = filter(None, (self.arrays.by_visitor, self.arrays.by_basket))
        return max(self.item_count, *(len(table.members.spans) for table in tables))

    def visitors_of(self, items: Ints) -> NDArray[np.int64]:
        """How many had each item. An item newer than the model had none."""
        spans = self.arrays.by_visitor.groups.spans
        starts, stops = spans.take(items, axis=0, mode="clip").T
        return (stops - starts) * (items < len(spans))

    def with_arrays(self, **parts: Any) -> Self:
        return replace(self, arrays=self.arrays._replace(**parts))

    def renumbered(self, keys: Ints) -> Self:
        """This model for another store, where item i has keys[i] and its visitors are strangers."""
        keys, visitors = np.asarray(keys, np.int32), self.arrays.visitors
        nobody = np.full(len(visitors.keys), NO_VISITOR, np.int64)
        model = self.with_arrays(visitors=visitors._replace(keys=nobody))
        if np.array_equal(keys, np.arange(len(keys))):
            return model
        ids = [""] * (int(keys.max()) + 1)
        for key, item_id in zip(keys.tolist(), self.item_ids, strict=True):
            ids[key] = item_id
        return replace(model, item_ids=ids, arrays=_renumbered(model.arrays, (), keys))


def _renumbered(part: Any, roles: tuple[str, ...], keys: Ints) -> Any:
    """Follows the annotations of algorithms/arrays.py."""
    if isinstance(part, Links):
        spans = _renumbered(part.spans, ("rows",), keys) if "rows" in roles else part.spans
        targets = keys[part.targets] if "values" in roles else part.targets
        return Links(spans, targets, part.weights)
    if isinstance(part, tuple):
        hints = get_type_hints(type(part), include_extras=True).values()
        fields = zip(part, (getattr(hint, "__metadata__", ()) for hint in hints), strict=True)
        return type(part)(*(_renumbered(field, its, keys) for field, its in fields))
    if "values" in roles:
        part = np.where(part >= 0, keys[part], part)
    if "rows" in roles and len(part):
        moved = np.zeros((int(keys.max()) + 1, *part.shape[1:]), part.dtype)
        moved[keys] = part[: len(keys)]
        return moved
    return part
