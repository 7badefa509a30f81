"""What makes an event count once.

An event id, and an order's line for one item and type, each have a 64-bit digest, which the first
event to bring it claims. Those of event ids are positive and those of lines negative.
"""

from collections.abc import Callable, Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from handsell.history import FIRST_TIMED, NO_ORDER
from handsell.store.blocks import Events, Keys, Loose
from handsell.store.database import Connection

Digests = NDArray[np.int64]
Flags = NDArray[np.bool_]
Claim = Callable[[Digests], Flags]  # takes distinct, ascending digests; tells which were taken

_SIGN = np.iinfo(np.int64).min
_OF_NOTHING = xxh3_64_intdigest(b"")


class Fate(IntEnum):
    ADDED = 0
    DUPLICATE = 1
    COMBINED = 2
    ERASED = 3


def of_ids(ids: Iterable[bytes]) -> Digests:
    """Positive digests of event or order ids, and 0 for an empty one."""
    hashes = np.fromiter(map(xxh3_64_intdigest, ids), np.uint64)
    return (hashes ^ np.uint64(_OF_NOTHING)).view(np.int64) & ~_SIGN


def of_lines(events: Events, rows: NDArray[np.intp]) -> Digests:
    return _mixed(events[name][rows] for name in ("basket", "item", "kind")) | _SIGN


def _mixed(columns: Iterable[NDArray[np.generic]]) -> Digests:
    """One hash of the bits of each row, by SplitMix64's finaliser."""
    hashes = np.zeros(1, np.uint64)
    for column in columns:
        hashes = hashes + column.view(f"u{column.itemsize}") + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            hashes ^= hashes >> shift
            hashes *= np.uint64(factor)
        hashes ^= hashes >> 31
    return hashes.view(np.int64)


def sift(
    events: Events, event_ids: Digests, uploads: NDArray[np.integer], owners: Keys, claim: Claim
) -> NDArray[np.int8]:
    """Each event's fate. An order's like lines in one upload add their quantity to the first."""
    fates = np.where(owners < 0, np.int8(Fate.ERASED), np.int8(Fate.ADDED))
    rows = np.flatnonzero((fates == Fate.ADDED) & (event_ids != 0))
    if len(rows):
        repeats, _ = _repeats(event_ids[rows], claim)
        fates[rows[repeats]] = Fate.DUPLICATE

    rows = np.flatnonzero((fates == Fate.ADDED) & (events["basket"] != 0))
    if len(rows):
        repeats, firsts = _repeats(of_lines(events, rows), claim)
        fates[rows[repeats]] = Fate.DUPLICATE
        later, first = rows[repeats[firsts >= 0]], rows[firsts[firsts >= 0]]
        together = uploads[later] == uploads[first]
        fates[later[together]] = Fate.COMBINED
        np.add.at(events["quantity"], first[together], events["quantity"][later[together]])
    return fates


def _repeats(digests: Digests, claim: Claim) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The rows whose digest is not new, and the first row with each, or -1 if it was stored."""
    order = digests.argsort().astype(np.int32)
    digests = digests[order]
    leads = np.append(True, digests[1:] != digests[:-1])
    digests = digests[leads]
    firsts = np.minimum.reduceat(order, np.flatnonzero(leads), dtype=np.int32)
    firsts[claim(digests)] = -1
    firsts = firsts[np.cumsum(leads, dtype=np.int32) - 1]
    repeated = firsts != order
    return order[repeated], firsts[repeated]


def taken(tx: Connection, digests: Digests) -> Flags:
    """Which of these ascending digests are claimed."""
    ends = int(digests[0]), int(digests[-1])
    if not tx.rows("SELECT 1 FROM identities WHERE digest BETWEEN ? AND ? LIMIT 1", *ends):
        return np.zeros(len(digests), bool)
    found = tx.gather("digest", "identities WHERE digest = ANY(?)", digests.tolist())
    return np.isin(digests, np.array(found, np.int64))


def claim(tx: Connection, digests: Digests, import_number: int = 0) -> Flags:
    """A live event takes a claim from an unfinished import, which may yet fail, and leaves word."""
    flags = taken(tx, digests)
    tx.insert("identities", [(digest, import_number) for digest in digests[~flags].tolist()])
    if tx.head.importer and not import_number and flags.any():
        seize = "UPDATE identities SET import = 0 WHERE digest = ANY(?) AND import > ?"
        seized = tx.rows(f"{seize} RETURNING digest", digests[flags].tolist(), tx.head.imports)
        tx.insert("clashes", seized)
        flags &= ~np.isin(digests, np.array(seized, np.int64))
    return flags


def release(tx: Connection, loose: Loose) -> None:
    ids = of_ids(event_id.encode() for event_id, _, _ in loose.labels())
    lines = of_lines(loose.events, np.flatnonzero(loose.events["basket"]))
    tx.rows(
        "DELETE FROM identities WHERE digest = ANY(?)", [*ids[ids != 0].tolist(), *lines.tolist()]
    )


def seen_before(rows: Loose, files: NDArray[np.integer], stored: Loose) -> Flags:
    """For rows with no id or order: whether the store, or an earlier file, has them.

    Such a row is known by its fields and by how many like it come before it in its file.
    """
    prints = _fingerprints(rows)
    numbered = _mixed([prints, _occurrences(_mixed([prints, files]))])
    prints = _fingerprints(stored)
    known = _mixed([prints, _occurrences(prints)])
    return _occurrences(np.concatenate([known, numbered]))[len(known) :] > 0


def _fingerprints(loose: Loose) -> Digests:
    events = loose.events
    time = np.where(events["time"] < FIRST_TIMED, NO_ORDER, events["time"])
    value = np.nan_to_num(events["value"], nan=np.inf)
    return _mixed([loose.visitors, events["item"], events["kind"], value, events["quantity"], time])


def _occurrences(digests: Digests) -> NDArray[np.intp]:
    """For each, how many equal ones come before it."""
    order = digests.argsort(kind="stable")
    ascending = digests[order]
    counts = np.empty_like(order)
    counts[order] = np.arange(len(order)) - np.searchsorted(ascending, ascending)
    return counts
