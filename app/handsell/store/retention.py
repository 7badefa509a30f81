"""Removing events that have outlived their retention time."""

import time
from collections.abc import Callable

import numpy as np

from handsell.events import Kind
from handsell.history import FIRST_TIMED
from handsell.store import blocks, identities
from handsell.store.database import Connection, Database
from handsell.store.staging import PAUSE, slices

VISITORS_PER_STEP = 200

Test = Callable[[blocks.Events], identities.Flags]


def expire(database: Database, impressions_before: float, events_before: float) -> int:
    def is_old(events: blocks.Events) -> identities.Flags:
        limits = np.where(events["kind"] == Kind.IMPRESSION, impressions_before, FIRST_TIMED)
        return (events["time"] >= FIRST_TIMED) & (events["time"] < limits.clip(min=events_before))

    owners: set[int] = set()
    with database.reading() as tx:
        for part in blocks.scan(tx, "newest >= ?", FIRST_TIMED, labels=False):
            owners.update(np.unique(part.visitors[is_old(part.events)]).tolist())
    keys, removed = sorted(owners), 0
    for some in slices(len(keys), VISITORS_PER_STEP):
        with database.writing() as tx:
            removed += _rewrite(tx, keys[some], is_old)
        time.sleep(PAUSE)
    if removed:
        with database.writing() as tx:
            tx.head.expiries += 1
    database.scrub()  # also for an erasure whose own try met a long reader
    return removed


def _rewrite(tx: Connection, keys: list[int], is_old: Test) -> int:
    loose = blocks.of_visitors(tx, keys)
    old = is_old(loose.events)
    tx.rows("DELETE FROM blocks WHERE visitor = ANY(?) AND import <= ?", keys, tx.head.imports)
    blocks.append(tx, loose.take(np.flatnonzero(~old)))
    identities.release(tx, loose.take(np.flatnonzero(old)))
    return int(old.sum())
