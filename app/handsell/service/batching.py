"""Sharing one trip to the database among the requests that are waiting for it."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

QUIET_TURNS, LONGEST_CONVOY = 2, 32

Job = TypeVar("Job")
Result = TypeVar("Result")


class Batcher(Generic[Job, Result]):
    """Runs `work` on a thread of its own. Jobs that arrive meanwhile make up the next batch.

    A job never joins a batch that has begun, so it sees every write acknowledged before it came.
    """

    def __init__(self, work: Callable[[list[Job]], Sequence[Result | Exception]]):
        self._work = work
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, job: Job) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await future

    def close(self) -> None:
        self._thread.shutdown()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, self._waiting = self._waiting, []
            jobs = [job for job, _ in batch]
            try:
                results = await loop.run_in_executor(self._thread, self._work, jobs)
            except Exception as error:
                results = [error] * len(batch)
            _settle(batch, results)


class Convoy(Generic[Job, Result]):
    """Runs quick `work` on the event loop, once the loop has turned without bringing another job.

    The requests then go on together, and take each step while its code is in the CPU's caches.
    """

    def __init__(self, work: Callable[[list[Job]], Sequence[Result | Exception]]):
        self._work = work
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []

    def submit(self, job: Job) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._leave, 1, QUIET_TURNS)
        self._waiting.append((job, future := loop.create_future()))
        return future

    def _leave(self, seen: int, patience: int) -> None:
        count = len(self._waiting)
        patience = QUIET_TURNS if count > seen else patience - 1
        if patience and count < LONGEST_CONVOY:
            asyncio.get_running_loop().call_soon(self._leave, count, patience)
            return
        batch, self._waiting = self._waiting, []
        try:
            results = self._work([job for job, _ in batch])
        except Exception as error:
            results = [error] * count
        _settle(batch, results)


def _settle(
    batch: list[tuple[Job, asyncio.Future[Result]]], results: Sequence[Result | Exception]
) -> None:
    for (_, future), result in zip(batch, results, strict=True):
        if future.cancelled():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
