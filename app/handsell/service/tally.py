"""Counting the lists that are served."""

import threading
from collections import Counter, deque

from handsell.store import Store, served

FLUSH_SECONDS = 1
MOST_WAITING = 200_000  # counts that are held while the store is down


class Tally:
    """Serving only appends to a queue. A background job adds the queue to the store's counts."""

    def __init__(self, store: Store):
        self._store = store
        self._queue: deque[tuple[str, str]] = deque(maxlen=MOST_WAITING)
        self._waiting: Counter[tuple[str, str]] = Counter()
        self._flushing = threading.Lock()

    def count(self, shelf: str, list_id: str) -> None:
        self._queue.append((list_id[: served.CELL_LENGTH], shelf))

    def flush(self) -> None:
        with self._flushing:
            if len(self._waiting) < MOST_WAITING:
                self._waiting.update([self._queue.popleft() for _ in range(len(self._queue))])
            if self._waiting:
                served.add(self._store.database, self._waiting)
                self._waiting.clear()
