"""How much one browser may do. Each worker counts for itself, in bounded memory."""

import time
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from typing import Generic, TypeVar

from handsell.api.credentials import Caller
from handsell.api.problems import TooMany
from handsell.settings import Browser

MINUTE, HOUR, DAY = 60, 3600, 86400
VISITORS_PER_ADDRESS = 10  # an office or a mobile network may do as much as this many visitors
EVENT_MINUTES = 20  # a visitor may send as many events in a day as calls in this time

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Values by key, forgetting the key that was set longest ago. Keeps only the keys' hashes."""

    def __init__(self, size: int = 50_000):
        self._values: OrderedDict[int, Value] = OrderedDict()
        self._size = size

    def get(self, key: Hashable, default: Value) -> Value:
        return self._values.get(hash(key), default)

    def set(self, key: Hashable, value: Value) -> None:
        self._values[hash(key)] = value
        self._values.move_to_end(hash(key))
        if len(self._values) > self._size:
            self._values.popitem(last=False)


class Rate:
    """A token bucket for each client, kept as the time at which it will be full again."""

    def __init__(self, calls: int, seconds: int, refusal: str):
        self._interval = seconds / calls
        self._seconds = seconds
        self._refusal = refusal
        self._full_at: Recent[float] = Recent()

    def spend(self, client: Hashable, cost: float = 1) -> None:
        """A dear call may overdraw the bucket, and the next one then waits the longer."""
        now = time.monotonic()
        owed = max(self._full_at.get(client, now) - now, 0)
        if (wait := owed + self._interval - self._seconds) > 0:
            raise TooMany(self._refusal, wait=wait)
        self._full_at.set(client, now + owed + cost * self._interval)


class Limits:
    def __init__(self, browser: Browser):
        rate = browser.requests_per_minute
        too_fast = f"A browser may make {rate} calls a minute."
        self._clients = Rate(rate, MINUTE, too_fast)
        self._addresses = Rate(rate * VISITORS_PER_ADDRESS, MINUTE, too_fast)
        daily = rate * EVENT_MINUTES
        self._events = Rate(daily, DAY, f"A browser may send {daily} events a day.")
        self._new_guests = Rate(browser.guests_per_hour, HOUR, "Too many guests from one address.")
        self._guests_per_item = browser.guests_per_item
        self._guests: Recent[tuple[int, ...]] = Recent()

    def call(self, caller: Caller, address: str, cost: float = 1) -> None:
        if caller.user_id or caller.session_id:
            self._clients.spend((caller.user_id, caller.session_id), cost)
            self._addresses.spend(_network(address), cost)
        else:
            self._clients.spend(_network(address), cost)

    def events(self, caller: Caller, count: int) -> None:
        """Each of a visitor's requests reads all their events, so these must stay few."""
        self._events.spend((caller.user_id, caller.session_id), count)

    def new_guest(self, address: str) -> None:
        self._new_guests.spend(_network(address))

    def guest_events(self, session_id: str, address: str, item_ids: Iterable[str]) -> None:
        """Popularity counts visitors, and guests cost nothing to make, so count them by address."""
        day, seconds = divmod(time.time(), DAY)
        for item_id in item_ids:
            key = (_network(address), item_id, day)
            guests = self._guests.get(key, ())
            if hash(session_id) not in guests:
                if len(guests) >= self._guests_per_item:
                    refusal = f"Too many guests from one address for item {item_id!r}."
                    raise TooMany(refusal, wait=DAY - seconds)
                guests += (hash(session_id),)
            self._guests.set(key, guests)


@lru_cache(maxsize=1024)
def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose addresses from."""
    try:
        parsed = ip_address(address)
    except ValueError:  # a Unix socket, or a proxy that writes names
        return address
    if isinstance(parsed, IPv6Address):
        return str(parsed.ipv4_mapped or parsed.packed[:8].hex())
    return address
