import json

import pyarrow as pa

from handsell.events import Event
from handsell.store.arrow import EVENT_ROWS

T = 1_700_000_000


def event(item, user="ann", at=None, **fields):
    """For `send` or `load`. `at` is in seconds after T."""
    time = {} if at is None else {"timestamp": T + at}
    return {"item_id": item, "user_id": user} | time | fields


def guest(item, session="s", at=None, **fields):
    return event(item, None, at, session_id=session, **fields)


def send(store, *events):
    [result] = store.add_events([[Event(**fields) for fields in events]])
    if isinstance(result, Exception):
        raise result
    return result


def batch(rows):
    rows = [
        row | {"timestamp": row["timestamp"] * 10**6} if "timestamp" in row else row for row in rows
    ]
    return pa.RecordBatch.from_pylist(rows, EVENT_ROWS)


def load(store, *files, **options):
    return store.import_events([[batch(rows)] for rows in files], **options)


def load_items(store, *rows, **options):
    return store.import_items([pa.RecordBatch.from_pylist([row]) for row in rows], **options)


def seen(store, user="ann", session=None):
    """The ids of the items in a history."""
    ids = [record[1] for record in store.items().records]
    return [ids[key] for key in store.history(user, session).events["item"]]


def catalogue(store):
    records = store.items().records
    return {name: json.loads(fields or "{}") for _, name, fields, _, gone in records if not gone}


def exported(store):
    return sorted(store.export_events().read_all().to_pylist(), key=str)


def once(action, share=0.6):
    """A progress callback that acts in the midst of an import."""
    pending = [action]

    def progress(done):
        if done >= share and pending:
            pending.pop()()

    return progress
