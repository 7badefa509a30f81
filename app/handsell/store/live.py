"""Events as they happen: many callers' batches in one commit."""

from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from functools import partial
from math import nan

import numpy as np
from numpy.typing import NDArray

from handsell.errors import BadInput
from handsell.events import Event
from handsell.history import EVENT
from handsell.store import blocks, catalogue, clock, identities, visitors
from handsell.store.database import Connection, Database
from handsell.store.identities import Fate
from handsell.store.kinds import kind_of
from handsell.store.records import Receipt

DAY = 86_400
CLOCK_ERROR = DAY  # a time this far ahead is taken for a wrong clock or zone
EARLIEST = 365 * DAY  # before it, a time is an unset clock or a count


def add_events(
    database: Database,
    batches: Sequence[Sequence[Event]],
    vouched: Sequence[float],
    kinds: Mapping[str, int],
    zone: tzinfo,
) -> list[Receipt | BadInput]:
    now = clock.now()
    refusals: dict[int, BadInput] = {}
    events: list[Event] = []
    times: list[float] = []
    uploads: list[int] = []
    for number, batch in enumerate(batches):
        try:
            times += _checked_times(batch, kinds, zone, now)
        except BadInput as error:
            refusals[number] = error
        else:
            events += batch
            uploads += [number] * len(batch)

    accepted = np.zeros(len(batches), int)
    if events:
        as_of = np.minimum(times, np.take(vouched, uploads) if vouched else now)
        with database.writing() as tx:
            fates = _write(tx, events, times, as_of, np.array(uploads), kinds)
        np.add.at(accepted, uploads, (fates == Fate.ADDED) | (fates == Fate.COMBINED))
    return [
        refusals.get(number) or Receipt(count, len(batches[number]) - count)
        for number, count in enumerate(accepted.tolist())
    ]


def _checked_times(
    batch: Sequence[Event], kinds: Mapping[str, int], zone: tzinfo, now: float
) -> list[float]:
    times: list[float] = []
    try:
        for event in batch:
            kind_of(event.type, kinds)
            times.append(_time(event.timestamp, zone, now) if event.timestamp else now)
    except BadInput as error:
        if len(batch) > 1:
            error.field = f"events[{len(times)}].{error.field}"
        raise
    return times


def _time(moment: datetime, zone: tzinfo, now: float) -> float:
    time = clock.zoned(moment, zone).timestamp()
    if not EARLIEST <= time <= now + CLOCK_ERROR:
        fault = "before 1971" if time < EARLIEST else "more than a day in the future"
        raise BadInput(
            f"the timestamp {moment.isoformat()} is {fault}; "
            "send ISO 8601, Unix seconds or milliseconds, or leave it out",
            field="timestamp",
        )
    return min(time, now)


def _write(
    tx: Connection,
    events: list[Event],
    times: list[float],
    as_of: NDArray[np.float64],
    uploads: NDArray[np.intp],
    kinds: Mapping[str, int],
) -> NDArray[np.int8]:
    packed = np.empty(len(events), EVENT)
    packed["time"] = times
    packed["kind"] = [kinds[event.type] for event in events]
    packed["value"] = [nan if event.value is None else event.value for event in events]
    packed["quantity"] = [event.quantity for event in events]
    packed["basket"] = identities.of_ids([(event.order_id or "").encode() for event in events])
    event_ids = identities.of_ids([(event.event_id or "").encode() for event in events])

    names: dict[str, int] = {}
    codes = [names.setdefault(_name(event), len(names)) for event in events]
    directory = visitors.Directory(np.array(codes), as_of, len(names))
    directory.look_up(tx, range(len(names)), list(names))
    owners = directory.owners()

    earliest: dict[str, float] = {}
    for event, time in zip(events, times, strict=True):
        if time < earliest.setdefault(event.item_id, time):
            earliest[event.item_id] = time
    keys = catalogue.mention(tx, earliest)
    packed["item"] = [keys[event.item_id] for event in events]

    fates = identities.sift(packed, event_ids, uploads, owners, partial(identities.claim, tx))
    rows = np.flatnonzero(fates == Fate.ADDED)
    rows = rows[owners[rows].argsort(kind="stable")]
    lines = "".join([_line(events[row]) for row in rows.tolist()]).encode()
    blocks.append(tx, blocks.Loose(owners[rows], packed.take(rows), lines))
    blocks.join_small(tx, owners[rows].tolist())
    tx.head.events += len(rows)
    return fates


def _name(event: Event) -> str:
    if event.user_id:
        return visitors.USER + event.user_id
    return f"{visitors.SESSION}{event.session_id}"


def _line(event: Event) -> str:
    return f"{event.event_id or ''}\t{event.order_id or ''}\t{event.recommendation_id or ''}\n"
