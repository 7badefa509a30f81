"""A list for every user, written to a file, for e-mail."""

import multiprocessing
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple
from uuid import uuid4

import pyarrow as pa

from handsell.algorithms.threads import core_count
from handsell.errors import Unavailable
from handsell.schemas import ListRequest
from handsell.service.engine import Engine, Snapshot
from handsell.service.recipients import Recipient, Recipients
from handsell.service.recommending import Recommender
from handsell.service.tally import Tally
from handsell.service.visits import field_names
from handsell.settings import Settings
from handsell.tables.writing import write_table

BLOCK = 500  # users in one task
USERS_A_PROCESS = 10_000  # fewer are done sooner than another process starts

_COLUMNS = {
    "user_id": pa.string(),
    "rank": pa.int32(),
    "item_id": pa.string(),
    "score": pa.float64(),
    "reason": pa.string(),
    "reason_item_id": pa.string(),
    "personalized": pa.bool_(),
}
_TRACKING = {"recommendation_id": pa.string(), "arm": pa.string()}
_FIELD_TYPES = {"number": pa.float64(), "boolean": pa.bool_(), "list": pa.list_(pa.string())}


class Mailed(NamedTuple):
    users: int
    rows: int
    cold: int  # users whose list is not personal
    empty: int  # users for whom nothing is eligible, and who have no row


class Job(NamedTuple):
    """All that another process needs to make the same lists."""

    id: str
    settings: Settings
    home: tuple[str, bool]
    request: ListRequest
    schema: pa.Schema
    track: bool


class Block(NamedTuple):
    rows: pa.RecordBatch
    list_ids: list[str]
    mailed: Mailed


def export_recommendations(
    engine: Engine,
    path: Path,
    request: ListRequest,
    *,
    users: Iterable[str] | None = None,
    sent: Iterable[tuple[str, str]] = (),
    track: bool = False,
    processes: int | None = None,
    cluster: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Mailed:
    """`request` is made for each user, less the items paired with them in `sent`.

    With `track`, the lists carry their ids and count in the stats, once the file is whole.
    """
    job = _job(engine, request, track)
    mailer = Mailer(engine, job)
    mailer.recommender.recommend(job.request, engine.snapshot())  # a mistake shows before any work
    totals: Counter[str] = Counter()

    with ExitStack() as stack:
        recipients = stack.enter_context(closing(Recipients()))
        recipients.add(engine.store.users() if users is None else users)
        recipients.add_sent(sent)
        total, tasks = len(recipients), recipients.blocks(BLOCK)
        processes = processes or min(core_count(), total // USERS_A_PROCESS)
        if cluster:
            blocks = _in_order(*_on_cluster(cluster, job, stack), job, tasks)
        elif processes > 1:
            blocks = _in_order(_on_processes(processes, stack), processes, job, tasks)
        else:
            blocks = (mailer.block(task) for task in tasks)
        list_ids = stack.enter_context(TemporaryFile("w+"))

        def batches() -> Iterator[pa.RecordBatch]:
            for block in blocks:
                totals.update(block.mailed._asdict())
                list_ids.writelines(f"{list_id}\n" for list_id in block.list_ids)
                progress(totals["users"], total)
                yield block.rows

        write_table(path, pa.RecordBatchReader.from_batches(job.schema, batches()))

        tally = Tally(engine.store)
        list_ids.seek(0)
        while lines := list_ids.readlines(2**18):
            for list_id in lines:
                tally.count(request.shelf, list_id)
            tally.flush()
    return Mailed(*(totals[name] for name in Mailed._fields))


class Mailer:
    def __init__(self, engine: Engine, job: Job):
        self.engine, self.job = engine, job
        self.recommender = Recommender(engine, counting=False)

    def block(self, recipients: Sequence[Recipient]) -> Block:
        request, track, fields = self.job.request, self.job.track, self.job.request.fields or ()
        _, histories = self.engine.store.glance([(user, None) for user, _ in recipients])
        model, catalog = self.engine.current()
        rows: list[tuple[Any, ...]] = []
        list_ids, cold, empty = [], 0, 0
        for (user, sent), history in zip(recipients, histories, strict=True):
            own = request.model_copy(update={"user_id": user, "exclude": sent})
            reply = self.recommender.recommend(own, Snapshot(model, catalog, history))
            if not reply["items"]:
                empty += 1
                continue
            cold += not reply["personalized"]
            common = [reply["personalized"]]
            if track:
                common += reply["recommendation_id"], reply.get("arm")
                list_ids.append(reply["recommendation_id"])
            for rank, item in enumerate(reply["items"], 1):
                why = item["reason"]
                row = user, rank, item["item_id"], item["score"], why["kind"], why.get("item_id")
                rows.append((*row, *common, *map(item.get("fields", {}).get, fields)))
        columns = list(zip(*rows, strict=True)) or [()] * len(self.job.schema)
        batch = pa.record_batch(columns, schema=self.job.schema)
        return Block(batch, list_ids, Mailed(len(recipients), len(rows), cold, empty))


def _job(engine: Engine, request: ListRequest, track: bool) -> Job:
    catalog = engine.current().catalog
    fields = [*dict.fromkeys(field_names(request.fields or [], catalog, None))]
    columns = _COLUMNS | _TRACKING if track else dict(_COLUMNS)
    for field in fields:
        name = field
        while name in columns:
            name = f"item_{name}"
        columns[name] = _FIELD_TYPES.get(catalog.field_types[field], pa.string())
    request = request.model_copy(update={"fields": fields, "at": request.at or datetime.now(UTC)})
    return Job(uuid4().hex, engine.settings, _home(engine), request, pa.schema(columns), track)


def _home(engine: Engine) -> tuple[str, bool]:
    return engine.store.id, engine.model is not None


def _on_processes(processes: int, stack: ExitStack) -> Executor:
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _follow_parent)
    stack.callback(pool.shutdown, cancel_futures=True)
    return pool


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end if it is killed."""

    def end_with(parent: BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()


def _on_cluster(address: str, job: Job, stack: ExitStack) -> tuple[Executor, int]:
    from handsell.training.cluster import connected

    client = stack.enter_context(connected(address))
    stack.callback(client.run, _dismiss, job.id, on_error="ignore")
    return client.get_executor(pure=False), sum(client.nthreads().values())


def _in_order(
    executor: Executor, workers: int, job: Job, tasks: Iterable[list[Recipient]]
) -> Iterator[Block]:
    """Keeps every worker busy, and only a few blocks in memory."""
    running: deque[Future[Block]] = deque()
    try:
        for task in tasks:
            running.append(executor.submit(_work, job, task))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenExecutor:
        raise Unavailable("A process died. If memory is short, give fewer --processes.") from None


# In a worker, which opens the home folder once for each job.
_mailers: dict[str, Mailer] = {}
_opening = threading.Lock()


def _work(job: Job, recipients: list[Recipient]) -> Block:
    with _opening:
        if job.id not in _mailers and job.settings.models_folder.is_dir():
            _mailers[job.id] = Mailer(Engine(job.settings), job)
    mailer = _mailers.get(job.id)
    if not mailer or _home(mailer.engine) != job.home:
        raise Unavailable(
            f"A worker does not see the same store and models. Mount {job.settings.home} on every "
            "worker, and use a database that they all reach."
        )
    return mailer.block(recipients)


def _dismiss(job_id: str) -> None:
    if mailer := _mailers.pop(job_id, None):
        mailer.engine.close()
