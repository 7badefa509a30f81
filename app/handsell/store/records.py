"""The values that pass in and out of the store."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from handsell.items import FieldType

Progress = Callable[[float], None]  # is told the share done, from 0 to 1

# Key, id, fields as JSON (None if only events mention it), first seen in Unix seconds, deleted.
# A key that is held for an unfinished import passes for a deleted item that was never seen.
ItemRecord = tuple[int, str, str | None, float | None, bool]


class Revision(NamedTuple):
    """Differs from an earlier one when items, erasures or shared state may have changed."""

    imports: int = 0
    changes: int = 0
    items: int = 0
    last_erasure: int = 0


BEGINNING = Revision()


class ItemChanges(NamedTuple):
    revision: Revision  # to ask from next time
    field_types: dict[str, FieldType]
    records: Iterator[ItemRecord]  # by key, leaving no gap among new keys


class Receipt(NamedTuple):
    accepted: int
    duplicates: int


class EventImport(NamedTuple):
    """What became of the rows. The first four add up to all of them."""

    added: int
    duplicates: int
    combined: int  # order lines whose quantity went to an earlier line
    erased: int  # rows of erased users
    unmatched_returns: int  # among those added
    uncatalogued_events: int  # rows for items that the catalogue does not describe
    uncatalogued_items: int


class ItemImport(NamedTuple):
    created: int
    updated: int
    unchanged: int
    withdrawn: int  # made unavailable by `sync`


class Counts(NamedTuple):
    events: int
    users: int
    guests: int
    items: int
