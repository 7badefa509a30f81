"""Requests in, lists out. Replies are plain dicts in the shapes of `schemas`, for speed."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Any

from handsell.catalog.filters import hint
from handsell.errors import BadInput, NotFound, Unavailable
from handsell.pipeline.explanations import explain
from handsell.pipeline.peers import like_minded
from handsell.pipeline.query import Ranking, Reason
from handsell.schemas import (
    ExplanationRequest,
    ListRequest,
    PageRequest,
    SearchRequest,
    ShelfSummary,
    Shelves,
    SimilarUser,
    SimilarUsers,
    Stats,
)
from handsell.service.cursors import write_cursor
from handsell.service.engine import Engine, Snapshot
from handsell.service.plans import Rota, check_fields, rotas, search_rota
from handsell.service.refusals import check_context
from handsell.service.stats import stats
from handsell.service.tally import FLUSH_SECONDS, Tally
from handsell.service.visits import Order, Visible, Visit
from handsell.shelves import MAX_DEPTH
from handsell.store.served import day_of, new_list_id

Wish = ListRequest | SearchRequest | PageRequest
Reply = dict[str, Any]
Steps = Generator[None, None, Reply]


class Recommender:
    """Thread-safe. Only `similar_users` and `stats` wait for the store."""

    def __init__(
        self, engine: Engine, *, counting: bool = True, clock: Callable[[], float] = time.time
    ):
        """With `counting`, the lists are taken to reach visitors, and show in the stats."""
        self._engine, self._clock = engine, clock
        self._rotas = rotas(engine.settings.shelves, engine.settings.dials)
        self._search = search_rota()
        check_fields(self._rotas.values(), engine.current()[1])
        self._tally, self._counting = Tally(engine.store), counting
        engine.every(FLUSH_SECONDS, self._tally.flush)

    def recommend(self, request: Wish, snapshot: Snapshot, visible: Visible = None) -> Reply:
        steps = self.steps(request, snapshot, visible)
        try:
            while True:
                next(steps)
        except StopIteration as end:
            return end.value

    def steps(self, request: Wish, snapshot: Snapshot, visible: Visible) -> Steps:
        """`recommend`, with pauses in which a server can bring other requests level."""
        visit = Visit(self._engine, snapshot, request, visible, self._clock())
        if isinstance(request, ListRequest):
            return self._list(self._order(visit, request))
        if isinstance(request, SearchRequest):
            return self._list(visit.search(self._search, request))
        return self._page(visit, request)

    def explain(
        self, request: ExplanationRequest, snapshot: Snapshot, visible: Visible = None
    ) -> Reply:
        order = self._order(Visit(self._engine, snapshot, request, visible, self._clock()), request)
        model, catalog = snapshot.model, snapshot.catalog
        target = catalog.key_of(request.target_item_id)
        if target is None:
            raise NotFound(f"There is no item {request.target_item_id!r} to explain.")
        trace = explain(model, catalog, snapshot.history, order.query, target)
        return {
            "item_id": request.target_item_id,
            "shelf": order.shelf,
            "arm": order.plan.arm,
            "model": model.version if model else None,
            "served": trace.place is not None and trace.place < order.query.count,
            "position": None if trace.place is None else len(order.cursor.own) + trace.place + 1,
            "score": trace.score,
            "reason": _reason(trace.reason, catalog.ids) if trace.reason else None,
            "dropped_by": trace.dropped_by,
            "sources": trace.sources,
            "features": {k: x if math.isfinite(x) else None for k, x in trace.features.items()},
            "moves": trace.moves,
            "unknown_item_ids": [*dict.fromkeys(order.unknown)],
        }

    def similar_users(self, snapshot: Snapshot, count: int) -> SimilarUsers:
        model = snapshot.model
        if model is None:
            return SimilarUsers(model=None, users=[])
        # Guests are among the like-minded, but have no user id, and erased users have lost theirs.
        for wanted in (2 * count, 20 * count):
            peers = like_minded(model, snapshot.catalog, snapshot.history, wanted)
            ids = self._engine.store.user_ids([key for key, _ in peers])
            if len(ids) >= count or len(peers) < wanted:
                break
        users = [SimilarUser(user_id=ids[key], similarity=x) for key, x in peers if key in ids]
        return SimilarUsers(model=model.version, users=users[:count])

    def stats(self, days: int) -> Stats:
        """Of the lists served on the last `days` days, today included."""
        with suppress(Unavailable):  # the disk may be full, and still be read
            self._tally.flush()
        return stats(self._engine.store, self._rotas, day_of(self._clock()) - days + 1)

    def describe(self) -> Shelves:
        return Shelves(
            shelves=[
                ShelfSummary(
                    name=rota.name,
                    base=rota.shelf.base,
                    needs_item_ids=rota.needs_items,
                    dials=rota.usual.dials,
                    rules=rota.usual.rules,
                    arms=[plan.arm for plan in rota.arms if plan.arm],
                )
                for rota in self._rotas.values()
            ]
        )

    def is_personal(self, shelf: str) -> bool:
        """Whether the shelf is made from what a visitor has done."""
        rota = self._rotas.get(shelf)
        return rota is not None and rota.usual.base in ("for-you", "recent", "again")

    def _list(self, order: Order) -> Steps:
        yield
        ranking = order.rank()
        yield
        return self._reply(order, ranking, order.cursor.beside)

    def _page(self, visit: Visit, request: PageRequest) -> Steps:
        shelves, orders = [], []
        for place, options in enumerate(request.shelves):
            try:
                shelves.append((self._rota(options.shelf), options))
                orders.append(visit.shelf(*shelves[-1], request))
            except BadInput as error:
                if error.field != "item_ids":
                    error.field = f"shelves[{place}].{error.field}"
                raise
        check_context(request, shelves)

        shown = [*{key for order in orders for keys in order.cursor for key in keys}]
        rankings = []
        for order in orders:
            yield
            order.query.shown = visit.shown(shown)
            rankings.append(order.rank())
            shown = rankings[-1].items + shown
        yield
        replies = []
        for order, ranking in zip(orders, rankings, strict=True):
            own = {*order.cursor.own, *ranking.items}
            replies.append(self._reply(order, ranking, [k for k in shown if k not in own]))
        return {"shelves": replies}

    def _order(self, visit: Visit, request: ListRequest) -> Order:
        rota = self._rota(request.shelf)
        if request.item_ids or request.interests:
            check_context(request, [(rota, request)])
        return visit.shelf(rota, request, request)

    def _reply(self, order: Order, ranking: Ranking, beside: Sequence[int]) -> Reply:
        """`beside` is what the other shelves of its page hold."""
        visit, model, cursor = order.visit, order.visit.snapshot.model, None
        shown = order.cursor.own + ranking.items
        if len(ranking.items) == order.query.count and len(shown) < MAX_DEPTH:
            cursor = write_cursor(shown, beside, order.subject, self._engine.secrets.signing_key)
        list_id = new_list_id(visit.now, visit.visitor, order.plan.line)
        if self._counting:
            self._tally.count(order.shelf, list_id)
        reply = {
            "recommendation_id": list_id,
            "shelf": order.shelf,
            "model": model.version if model else None,
            "personalized": ranking.personalized,
            "items": _entries(visit, ranking, order.fields),
            "unknown_item_ids": [*dict.fromkeys(order.unknown)] if order.unknown else [],
            "next_cursor": cursor,
        }
        if order.plan.arm:
            reply["arm"] = order.plan.arm
        if visit.snapshot.degraded:
            reply["degraded"] = True
        return reply

    def _rota(self, name: str) -> Rota:
        if rota := self._rotas.get(name):
            return rota
        advice = hint(name, self._rotas) or f" Choose from {', '.join(self._rotas)}."
        raise BadInput(f"There is no shelf {name!r}.{advice}", field="shelf")


def _entries(visit: Visit, ranking: Ranking, fields: Sequence[str]) -> list[Reply]:
    catalog, ids = visit.catalog, visit.catalog.ids
    entries: list[Reply] = [
        {"item_id": ids[key], "score": score, "reason": _reason(reason, ids)}
        for key, score, reason in zip(ranking.items, ranking.scores, ranking.reasons, strict=True)
    ]
    if not fields:
        return entries
    # A browser may put any id in `history`, so it is told the titles only of items on show.
    on_show = catalog.servable(visit.at) if visit.visible is not None else None
    for entry, key, (_, cause, _) in zip(entries, ranking.items, ranking.reasons, strict=True):
        entry["fields"] = catalog.fields(key, fields)
        if cause is not None and "title" in fields and (on_show is None or on_show[cause]):
            entry["reason"] |= catalog.fields(cause, ("title",))
    return entries


def _reason(reason: Reason, ids: Sequence[str]) -> Reply:
    kind, item, count = reason
    reply: Reply = {"kind": kind} if item is None else {"kind": kind, "item_id": ids[item]}
    if count is not None:
        reply["count"] = count
    return reply
