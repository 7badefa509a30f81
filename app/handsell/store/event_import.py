"""Loading a history: whole or nothing, beside a running server."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from handsell.events import Kind
from handsell.history import FIRST_IN_ORDER, FIRST_TIMED
from handsell.store import blocks, catalogue, clock, identities, visitors
from handsell.store.blocks import Keys, Loose
from handsell.store.database import Connection
from handsell.store.identities import Digests, Fate, Flags
from handsell.store.records import EventImport, Progress
from handsell.store.staging import Staging, slices
from handsell.store.upload import Upload

# In one commit, which then takes a few hundredths of a second.
NAMES_PER_STEP = 10_000
EVENTS_PER_STEP = 40_000

Rows = NDArray[np.intp]


class EventImporter:
    def __init__(self, staging: Staging, upload: Upload, progress: Progress):
        self.staging, self.upload, self.progress = staging, upload, progress
        self.events = upload.events
        self.first_seen = np.full(len(upload.item_ids), clock.now())

    def run(self) -> EventImport:
        times = self.events["time"]
        times[times < FIRST_TIMED] += self.staging.start.positions
        self.owners = self._find_visitors()
        self.progress(0.15)
        uncatalogued = self._find_items()
        self.progress(0.3)
        self.fates = identities.sift(
            self.events, self.upload.event_ids, self.upload.files, self.owners, self._claim
        )
        unmatched = done = 0
        for rows in self._by_visitor():
            self.progress(0.6 + 0.4 * done / len(self.events))
            done += len(rows)
            unmatched += self._add(rows)
        if not self.staging.dry_run:
            with self.staging.step() as tx:
                self._finish(tx)
        self.progress(1)
        added, duplicates, combined, erased = np.bincount(self.fates, minlength=len(Fate)).tolist()
        return EventImport(added, duplicates, combined, erased, unmatched, *uncatalogued)

    def _find_visitors(self) -> Keys:
        names = self.upload.names
        directory = visitors.Directory(self.upload.visitors, self.events["time"], len(names))
        # In the order of the index, so that each step writes few of its pages.
        starts = np.empty(len(names), "S8")
        for part in slices(len(names), NAMES_PER_STEP):
            starts[part] = [visitors.digest(name) for name in names[part].to_pylist()]
        order = starts.argsort()
        for part in slices(len(names), NAMES_PER_STEP):
            codes, chosen = order[part].tolist(), names.take(order[part]).to_pylist()
            with self.staging.step() as tx:
                directory.look_up(tx, codes, chosen, dry_run=self.staging.dry_run)
            self.progress(0.15 * part.start / len(names))
        return directory.owners()

    def _find_items(self) -> tuple[int, int]:
        """Give events their items' keys. Counts the events and items that lack a description."""
        ids, codes, times = self.upload.item_ids, self.events["item"], self.events["time"]
        counts = np.bincount(codes[self.owners >= 0], minlength=len(ids))
        np.minimum.at(self.first_seen, codes, np.where(times < FIRST_TIMED, np.inf, times))
        self.mentioned = np.flatnonzero(counts)
        keys = -1 - np.arange(len(ids), dtype=np.int32)  # in a dry run, new items keep these
        undescribed = np.zeros(len(ids), bool)
        for part in slices(len(self.mentioned), NAMES_PER_STEP):
            chosen = self.mentioned[part]
            with self.staging.step() as tx:
                limit = tx.head.items if self.staging.dry_run else np.inf
                edits = self._mention(tx, chosen)
            found = np.array([edit.key for edit in edits])
            keys[chosen] = np.where(found < limit, found, keys[chosen])
            undescribed[chosen] = [edit.old.document is None for edit in edits]
            self.progress(0.15 + 0.15 * part.start / len(self.mentioned))
        self.events["item"] = keys[codes]
        return int(counts[undescribed].sum()), int(undescribed.sum())

    def _mention(self, tx: Connection, codes: Rows) -> list[catalogue.Edit]:
        ids = self.upload.item_ids.take(codes).to_pylist()
        times = dict(zip(ids, self.first_seen[codes].tolist(), strict=True))
        return catalogue.edit(
            tx,
            ids,
            lambda item_id, old: catalogue.mentioned(old, times[item_id]),
            self.staging.number,
            dry_run=self.staging.dry_run,
        )

    def _claim(self, digests: Digests) -> Flags:
        taken = np.empty(len(digests), bool)
        # Digests scatter over the whole index, so even a small import must take it in parts.
        size = min(max(len(digests) // 64, 1000), EVENTS_PER_STEP)
        for part in slices(len(digests), size):
            with self.staging.step() as tx:
                if self.staging.dry_run:
                    taken[part] = identities.taken(tx, digests[part])
                else:
                    taken[part] = identities.claim(tx, digests[part], self.staging.number)
            self.progress((0.45 if digests[0] < 0 else 0.3) + 0.15 * part.start / len(digests))
        return taken

    def _by_visitor(self) -> Iterator[Rows]:
        """The rows still to be added, in groups that split no visitor."""
        rows = np.flatnonzero(self.fates == Fate.ADDED)
        # Sorting one number is much quicker than an indirect sort, and keeps the files' order.
        rows |= self.owners[rows] << 32
        rows.sort()
        cuts = np.searchsorted(rows, rows[::EVENTS_PER_STEP] >> 32 << 32)
        for start, end in pairwise(np.unique(np.append(cuts, len(rows)))):
            yield rows[start:end] & 0xFFFFFFFF

    def _add(self, rows: Rows) -> int:
        """Stage those that the store lacks. Counts the returns among them that match nothing."""
        with self.staging.database.reading() as tx:
            rows = self._bequeath(rows, visitors.departed(tx, self.staging.start.departures))
            stored = blocks.of_visitors(tx, np.unique(self.owners[rows]).tolist(), labels=False)
        if len(stored.events) or self.upload.files[-1] != self.upload.files[0]:
            plain = rows[(self.upload.event_ids[rows] == 0) & (self.events["basket"][rows] == 0)]
            seen = identities.seen_before(self._loose(plain), self.upload.files[plain], stored)
            self.fates[plain[seen]] = Fate.DUPLICATE
            rows = rows[self.fates[rows] == Fate.ADDED]
        new = self._loose(rows)
        if not self.staging.dry_run:
            ordered = rows[new.order()]
            for part in slices(len(rows), EVENTS_PER_STEP):
                loose = self._loose(ordered[part], labels=True)
                with self.staging.step() as tx:
                    blocks.append(tx, loose, self.staging.number)
        return _unmatched_returns(new, stored)

    def _bequeath(self, rows: Rows, heirs: dict[int, int]) -> Rows:
        """Follow the merges and erasures made since the import began. Gives the rows that stay."""
        theirs = rows[np.isin(self.owners[rows], list(heirs))]
        self.owners[theirs] = [heirs[owner] for owner in self.owners[theirs].tolist()]
        self.fates[theirs[self.owners[theirs] < 0]] = Fate.ERASED
        return rows[self.owners[rows] >= 0]

    def _loose(self, rows: Rows, *, labels: bool = False) -> Loose:
        lines = self.upload.lines_of(rows) if labels else b""
        return Loose(self.owners[rows], self.events.take(rows), lines)

    def _finish(self, tx: Connection) -> None:
        edited = pa.array(self.staging.edited_items(tx), pa.string())
        is_edited = np.array(pc.is_in(self.upload.item_ids, edited), bool)
        self._mention(tx, self.mentioned[is_edited[self.mentioned]])
        self._yield_to_live_writes(tx)
        times = self.events["time"]
        last = times.max(where=times < FIRST_TIMED, initial=FIRST_IN_ORDER - 1)
        tx.head.positions = max(tx.head.positions, int(last - FIRST_IN_ORDER) + 1)
        tx.head.events += int(np.count_nonzero(self.fates == Fate.ADDED))
        self.staging.finish(tx)

    def _yield_to_live_writes(self, tx: Connection) -> None:
        """Stage again the visitors who left meanwhile, or whose event also came live."""
        heirs = visitors.departed(tx, self.staging.start.departures)
        clashes = np.array(tx.gather("digest", "clashes"), np.int64)
        if not heirs and not len(clashes):
            return
        clashed = np.isin(self.upload.event_ids, clashes)
        if (clashes < 0).any():
            lines = np.flatnonzero(self.events["basket"])
            clashed[lines] |= np.isin(identities.of_lines(self.events, lines), clashes)
        touched = [*heirs, *np.unique(self.owners[clashed]).tolist()]
        unstage = "DELETE FROM blocks WHERE visitor = ANY(?) AND import = ?"
        tx.rows(unstage, touched, self.staging.number)

        rows = np.flatnonzero(np.isin(self.owners, touched) & (self.fates == Fate.ADDED))
        self.fates[rows[clashed[rows]]] = Fate.DUPLICATE
        rows = self._bequeath(rows[~clashed[rows]], heirs)
        loose = self._loose(rows[self._loose(rows).order()], labels=True)
        blocks.append(tx, loose, self.staging.number)


def _unmatched_returns(new: Loose, stored: Loose) -> int:
    """How many of the new returns follow no purchase of that item by that visitor."""
    if not (new.events["kind"] == Kind.RETURN).any():
        return 0
    owners, events, _ = blocks.joined([stored, new])
    _, pairs = np.unique(owners << 32 | events["item"].astype(np.uint32), return_inverse=True)
    bought = events["kind"] == Kind.PURCHASE
    first_bought = np.full(len(events), np.inf)
    np.minimum.at(first_bought, pairs[bought], events["time"][bought])
    unmatched = (events["kind"] == Kind.RETURN) & (events["time"] < first_bought[pairs])
    return int(unmatched[len(stored.events) :].sum())
