import random
import time

from handsell.store import Store
from tests.store.helpers import event, exported, guest, load, seen, send


def test_a_merge_moves_a_guests_events_once(store):
    send(store, guest("a", at=1), event("b", at=2), guest("c", at=3))
    assert [store.merge("ann", "s"), store.merge("ann", "s"), store.merge("bob", "s")] == [2, 0, 0]
    assert seen(store) == ["a", "b", "c"]
    assert seen(store, "bob") == seen(store, None, "s") == []


def test_the_next_person_on_a_retired_session_starts_afresh(store):
    send(store, guest("a", at=1))
    store.merge("ann", "s")
    send(store, guest("delayed", at=2), guest("theirs"))
    assert seen(store) == ["a", "delayed"]
    assert seen(store, None, "s") == ["theirs"]
    assert store.merge("bob", "s") == 1
    assert load(store, [guest("a", at=1), guest("b", at=3)])[:2] == (1, 1)
    assert seen(store) == ["a", "delayed", "b"]
    assert seen(store, "bob") == ["theirs"]
    assert seen(store, None, "s") == []


def test_only_a_new_user_remembers_their_first_session(store):
    send(store, guest("a"), event("a", "bob"))
    for user, session in ("ann", "s"), ("ann", "t"), ("bob", "u"):
        store.merge(user, session)
    assert store.history("ann").first_session == "s"
    assert store.history("bob").first_session is None


def test_an_erased_user_is_gone_with_the_guests_that_they_were(store, other):
    send(store, event("a"), guest("b"), event("a", "bob"))
    keys = [store.history("ann").visitor, store.history(None, "s").visitor]
    store.merge("ann", "s")
    before = other.revision()
    assert other.erased() == []
    assert store.erase("ann") == 2
    assert sorted(other.erased(before)) == keys
    assert other.revision() != before
    assert other.erased(other.revision()) == []
    assert seen(store) == store.user_events("ann") == []
    assert list(store.users()) == list(store.user_ids(range(3)).values()) == ["bob"]
    assert store.counts() == (1, 1, 0, 2)
    assert store.erased_at("ann") <= time.time()
    assert store.erased_at("bob") is None


def test_an_old_export_does_not_bring_an_erased_user_back(store):
    old = [event("a", at=1), event("b"), guest("c", at=2), event("d", at=3, order_id="o")]
    old.append(event("wrongly dated", at=10**10))
    load(store, old)
    store.merge("ann", "s")
    store.erase("ann")
    store.erase("not yet imported")
    report = load(
        store, [*old, event("new", "not yet imported"), event("d", None, 3, order_id="o")]
    )
    assert report[:4] == (0, 1, 0, 6)
    assert send(store, event("a", at=1)) == (0, 1)
    assert exported(store) == []
    assert store.user_ids(range(10)) == {}


def test_an_erased_user_may_come_back_as_someone_new(store):
    send(store, event("a"))
    store.erase("ann")
    send(store, event("b"))
    assert seen(store) == ["b"]
    assert store.history("ann").visitor not in store.erased()


def test_erasure_leaves_no_trace_of_the_id_in_the_files(tmp_path):
    shuffled = random.Random(0)
    users = [f"person-{number}@{'x' * shuffled.randrange(99)}.example" for number in range(3000)]
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        load(store, [event("a", user) for user in users[:2000]])
        send(store, *(event("a", user) for user in users[2000:]))
        shuffled.shuffle(users)
        for user in users[:40]:
            store.erase(user)
        load(store, [event("a", user) for user in users])
        on_disk = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert [user.encode() in on_disk for user in users[:50]] == [False] * 40 + [True] * 10
