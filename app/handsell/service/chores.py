"""Work that a server repeats in the background."""

import logging
import threading
from collections.abc import Callable

from handsell.errors import HandsellError

log = logging.getLogger(__name__)


class Chore:
    """A job on a thread of its own, so that a slow one holds up no other. It outlives failures."""

    def __init__(self, seconds: float, job: Callable[[], object]):
        self._seconds = seconds
        self._job = job
        self._woken = threading.Event()
        self._stopping = False
        self._failure = ""
        self._thread = threading.Thread(target=self._repeat, name=job.__name__, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        if self._thread.is_alive():
            self._thread.join()

    def run(self) -> None:
        try:
            self._job()
        except Exception as error:
            if str(error) != self._failure:  # an outage is logged once, not on every round
                expected = isinstance(error, HandsellError | OSError)
                log.error("%s: %s", self._thread.name, error, exc_info=not expected)
            self._failure = str(error)
        else:
            self._failure = ""

    def _repeat(self) -> None:
        while True:
            self._woken.wait(self._seconds)
            self._woken.clear()
            if self._stopping:
                return
            self.run()
