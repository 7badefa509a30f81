"""A month of simulated guests. They are served real lists, and click what suits their taste."""

from collections.abc import Iterator
from typing import Any

from handsell.demo.bookshop import DAY, Bookshop
from handsell.events import Event
from handsell.schemas import ListRequest
from handsell.service.engine import Engine
from handsell.service.recommending import Recommender
from handsell.settings import Settings

GUESTS = 1500
CARDS_SEEN = 6
SHELVES = ("for-you", "similar", "together", "trending", "new")  # a guest sees one of these
EXPERIMENT = "discoveries"  # and this one
SHARE_OF_CLICKS = {"click": 1, "purchase": 0.25}


def simulate_traffic(settings: Settings, now: float) -> None:
    shop, at = Bookshop(now), now
    ids = [book["item_id"] for book in shop.books]
    events: list[Event] = []
    with Engine(settings) as engine:
        recommender, snapshot = Recommender(engine, clock=lambda: at), engine.snapshot()
        for number in range(1, GUESTS + 1):
            at = now - 30 * DAY * (1 - shop.random.random() ** 0.75)  # the shop is growing
            loved, guest = shop.pick(shop.fame), f"simulated-guest-{number}"
            appeal = dict(zip(ids, 0.012 + 0.07 * shop.kinship[loved], strict=True))
            for shelf in (SHELVES[number % len(SHELVES)], EXPERIMENT):
                about = "item_ids" if shelf in ("similar", "together") else "history"
                request = {"session_id": guest, "shelf": shelf, about: [ids[loved]]}
                served = recommender.recommend(ListRequest(count=CARDS_SEEN, **request), snapshot)
                events += _reactions(shop, served, appeal, session_id=guest, timestamp=at)
        engine.store.add_events([events])


def _reactions(
    shop: Bookshop, served: dict[str, Any], appeal: dict[str, float], **visit: Any
) -> Iterator[Event]:
    for item_id in (item["item_id"] for item in served["items"]):
        lot = shop.random.random()
        for kind, share in SHARE_OF_CLICKS.items():
            if lot < share * appeal[item_id]:
                yield Event(
                    item_id=item_id,
                    type=kind,
                    event_id=f"{visit['session_id']} {served['shelf']} {kind} {item_id}",
                    recommendation_id=served["recommendation_id"],
                    **visit,
                )
