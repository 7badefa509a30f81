import resource
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory

from handsell.errors import Conflict, DamagedStore, HandsellError, Unavailable
from handsell.store import Store, opening
from tests.store.helpers import catalogue, event, exported, guest, load, load_items, seen, send


def test_processes_that_start_together_migrate_once(url):
    program = "import sys, handsell.store as s; s = s.Store(sys.argv[1]); print(s.created, s.id)"
    with ThreadPoolExecutor() as pool:
        replies = pool.map(subprocess.check_output, [[sys.executable, "-c", program, url]] * 3)
        created, ids = zip(*(reply.split() for reply in replies), strict=True)
    assert sorted(created) == [b"False", b"False", b"True"]
    assert len(set(ids)) == 1


def test_the_schema_that_we_expect_is_the_newest_migration():
    folder = Path(opening.__file__).with_name("migrations")
    assert ScriptDirectory(folder).get_current_head() == opening.SCHEMA


def test_a_newer_schema_is_refused(store, url):
    with store.database.writing() as tx:
        tx.rows("UPDATE handsell_schema SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer"):
        Store(url)


def test_state_and_locks_are_shared(store, other):
    assert store.set_state("key", {"a": 1}, replace=False) == {"a": 1}
    assert other.set_state("key", 2, replace=False) == other.state("key") == {"a": 1}
    with store.lock("training"), other.lock("pruning", wait=False):
        for rival in store, other:
            with pytest.raises(Conflict), rival.lock("training", wait=False):
                pass
    with other.lock("training", wait=False):
        pass


def test_a_locked_database_refuses_writes_while_reads_go_on(store, other):
    send(store, event("a"))
    with other.database.writing():
        with pytest.raises(Unavailable, match="locked"):
            send(store, event("b"))
        assert seen(store) == ["a"]
    assert send(store, event("b")) == (1, 0)


def test_a_full_disk_refuses_writes_while_reads_go_on(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        send(store, event("a"))
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        try:
            with pytest.raises(Unavailable):
                send(store, *(event(f"{number:0200}") for number in range(1000)))
            assert seen(store) == ["a"]
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert send(store, event("b")) == (1, 0)


def test_an_abandoned_stream_leaves_no_stale_snapshot(store, other):
    load(store, [event("a", str(number)) for number in range(1500)])
    users = store.users()
    next(users)
    users.close()
    send(other, event("b"))
    assert seen(store) == ["b"]


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "store.db").write_text("item_id,title\n" * 100)
    with pytest.raises(DamagedStore, match=r"store\.db"):
        Store(f"sqlite:///{tmp_path}/store.db")


def test_the_store_outlives_a_crash_of_postgresql(postgres, postgres_url):
    with Store(postgres_url) as store, Store(postgres_url) as reader, Store(postgres_url) as writer:
        send(store, event("a"))
        postgres.stop()
        try:
            for call in store.revision, store.counts, lambda: send(store, event("b")):
                with pytest.raises(Unavailable):
                    call()
        finally:
            postgres.start()
        assert seen(reader) == seen(store) == ["a"]
        assert send(writer, event("b")) == (1, 0)


def test_a_slow_statement_is_waited_for_but_a_frozen_postgresql_is_not(postgres, postgres_url):
    with Store(postgres_url) as store, ExitStack() as stack:
        with store.database.writing() as tx:
            assert tx.value("SELECT 1 FROM pg_sleep(2.5)") == 1

        def write_as_it_freezes():
            with store.database.writing() as tx:
                tx.head.events += 1
                stack.enter_context(postgres.frozen())

        with pytest.raises(Unavailable, match="stopped answering"):
            write_as_it_freezes()
        stack.close()
        assert send(store, event("a")) == (1, 0)
        assert store.events_added() == 1


@pytest.mark.parametrize("password", ["hunter2", "x@hunter2", "hunter2/x", "hunter2%zz"])
def test_no_error_shows_a_password(postgres, password):
    with pytest.raises(HandsellError) as caught:
        Store(f"postgresql://handsell:{password}@127.0.0.1:{postgres.port}/postgres")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_copy_loses_nothing_either_way(store, tmp_path):
    with Store(f"sqlite:///{tmp_path}/a.db") as first, Store(f"sqlite:///{tmp_path}/b.db") as last:
        first.register_types(["play"])
        first.set_state("key", "secret")
        load_items(first, {"item_id": "a", "title": "Emma\\\t"})
        load(first, [event("a", f"u{n}", type="play", event_id=str(n)) for n in range(9)])
        first.erase("u1")
        store.copy_from(first)
        last.copy_from(store)
        for copy in store, last:
            assert (copy.id, copy.state("key")) == (first.id, "secret")
            assert (exported(copy), catalogue(copy)) == (exported(first), catalogue(first))
            assert load(copy, [event("a", "u1"), event("a", event_id="2")])[:4] == (0, 1, 0, 1)
        with pytest.raises(Conflict):
            store.copy_from(first)


def test_a_restore_keeps_later_erasures(store, empty):
    send(store, event("a", "back again"))
    store.erase("back again")
    send(store, event("a"), guest("b"), event("a", "bob"), event("b", "back again"))
    empty.copy_from(store)
    send(store, event("c", "bob"), event("c", "later"))
    later = store.history("later").visitor
    store.merge("ann", "s")
    store.erase("ann")
    store.copy_from(empty, replace=True)
    assert seen(store, "ann", "s") == []
    assert [seen(store, "bob"), seen(store, "back again")] == [["a"], ["b"]]
    assert load(store, [event("a")]).erased == 1
    send(store, event("a", "newcomer"))
    assert store.history("newcomer").visitor > later
