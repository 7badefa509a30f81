"""The rows of an event import, gathered into as little memory as they fit."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from handsell.errors import BadInput
from handsell.history import EVENT, FIRST_IN_ORDER, NO_ORDER
from handsell.store import clock, identities, visitors
from handsell.store.arrow import EVENT_ROWS
from handsell.store.blocks import Events
from handsell.store.kinds import kind_of


class Upload(NamedTuple):
    events: Events  # with `item` a place in `item_ids`, and order counted from FIRST_IN_ORDER
    item_ids: pa.Array
    visitors: NDArray[np.int32]  # places in `names`
    names: pa.Array
    event_ids: identities.Digests
    files: NDArray[np.int32]
    lines: pa.Array

    def lines_of(self, rows: NDArray[np.intp]) -> bytes:
        return _text(self.lines.take(rows)).tobytes()


def gather(
    files: Iterable[Iterable[pa.RecordBatch]], kinds: Mapping[str, int], *, ordered: bool
) -> Upload:
    packed, event_ids, lines, line_ends = bytearray(), bytearray(), bytearray(), bytearray(8)
    names, items, file_ends, count = [], [], [0], 0
    for file in files:
        for batch in file:
            if not len(batch):
                continue
            columns = {field.name: _column(batch, field) for field in EVENT_ROWS}
            packed += _events(columns, kinds, count if ordered else None).tobytes()
            event_ids += _digests(columns["event_id"]).tobytes()
            names.append(_names(columns).dictionary_encode())
            items.append(columns["item_id"].dictionary_encode())
            text = _lines(columns)
            line_ends += (len(lines) + np.cumsum(pc.binary_length(text), dtype=np.int64)).tobytes()
            lines += _text(text)
            count += len(batch)
        file_ends.append(count)

    events = np.frombuffer(packed, EVENT)
    events["item"], item_ids = _encoded(items)
    codes, distinct_names = _encoded(names)
    pa.default_memory_pool().release_unused()
    buffers = [None, pa.py_buffer(line_ends), pa.py_buffer(lines)]
    return Upload(
        events,
        item_ids,
        codes,
        distinct_names,
        np.frombuffer(event_ids, np.int64),
        np.repeat(np.arange(len(file_ends) - 1, dtype=np.int32), np.diff(file_ends)),
        pa.Array.from_buffers(pa.large_binary(), count, buffers),
    )


def _column(batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
    if field.name in batch.column_names:
        return batch[field.name].cast(field.type, safe=not pa.types.is_floating(field.type))
    return pa.nulls(len(batch), field.type)


def _numbers(column: pa.Array) -> NDArray[np.float64]:
    return column.cast(pa.int64()).cast(pa.float64(), safe=False).fill_null(np.nan).to_numpy()


def _events(columns: dict[str, pa.Array], kinds: Mapping[str, int], first: int | None) -> Events:
    events = np.empty(len(columns["item_id"]), EVENT)
    types = columns["type"].fill_null("interaction").dictionary_encode()
    codes = np.array([kind_of(name, kinds) for name in types.dictionary.to_pylist()])
    events["kind"] = codes[types.indices.to_numpy()]
    events["value"] = columns["value"].fill_null(np.nan).to_numpy()
    events["quantity"] = columns["quantity"].fill_null(1).to_numpy()
    events["basket"] = _digests(columns["order_id"])

    times, positions = _numbers(columns["timestamp"]), _numbers(columns["position"])
    if (times < 0).any() or ((positions < 0) | (positions >= 2**36)).any():
        raise BadInput("a row has a time before 1970, or a position that is negative or vast")
    unplaced = NO_ORDER if first is None else first + np.arange(len(events))
    positions = np.where(np.isnan(positions), unplaced, positions)
    events["time"] = np.where(
        np.isnan(times), FIRST_IN_ORDER + positions, times / clock.MICROSECONDS
    )
    return events


def _names(columns: dict[str, pa.Array]) -> pa.Array:
    spaces = {"user_id": visitors.USER, "session_id": visitors.SESSION, "order_id": visitors.BASKET}
    names = pc.coalesce(
        *(pc.binary_join_element_wise(letter, columns[name], "") for name, letter in spaces.items())
    )
    if names.null_count or columns["item_id"].null_count:
        raise BadInput("a row needs an item_id, and a user_id, a session_id or an order_id")
    return names


def _digests(ids: pa.Array) -> identities.Digests:
    if ids.null_count == len(ids):
        return np.zeros(len(ids), np.int64)
    return identities.of_ids(ids.fill_null("").cast(pa.binary()).to_numpy(zero_copy_only=False))


def _lines(columns: dict[str, pa.Array]) -> pa.Array:
    event, order, recommendation = (
        columns[name].fill_null("") for name in ("event_id", "order_id", "recommendation_id")
    )
    lines = pc.binary_join_element_wise(event, "\t", order, "\t", recommendation, "\n", "")
    lines = lines.cast(pa.large_binary())
    if np.count_nonzero(np.frombuffer(_text(lines), np.uint8) < ord(" ")) != 3 * len(lines):
        raise BadInput("an event, order or recommendation id holds a control character")
    return lines


def _text(strings: pa.Array) -> memoryview:
    """The bytes of a whole array of large binaries, end to end."""
    _, offsets, data = strings.buffers()
    return memoryview(data or b"")[: np.frombuffer(offsets, np.int64)[len(strings)]]


def _encoded(chunks: list[pa.DictionaryArray]) -> tuple[NDArray[np.int32], pa.Array]:
    whole = pa.chunked_array(chunks, pa.dictionary(pa.int32(), pa.string())).combine_chunks()
    chunks.clear()
    return whole.indices.to_numpy(), whole.dictionary
