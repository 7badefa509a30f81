"""One call's visitor and moment. It turns each request for a list into a query of the pipeline."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handsell.algorithms.arrays import Ints, Mask
from handsell.catalog.catalog import Catalog
from handsell.catalog.filters import hint
from handsell.errors import BadInput
from handsell.pipeline.query import NO_ITEMS, Boost, Query, Ranking
from handsell.pipeline.recommend import recommend
from handsell.schemas import Context, Options, SearchRequest, ShelfOptions, Visitor
from handsell.service.cursors import START, Cursor, read_cursor
from handsell.service.engine import Engine, Snapshot
from handsell.service.plans import PLAIN, Plan, Rota
from handsell.service.refusals import about_items, check_shelf
from handsell.shelves import MAX_DEPTH
from handsell.store.served import visitor_of

Visible = frozenset[str] | None  # the item fields that a caller may know of; None is all of them

log = logging.getLogger(__name__)


class Order(NamedTuple):
    """One list, checked and ready to be ranked."""

    visit: "Visit"
    shelf: str
    plan: Plan
    query: Query
    cursor: Cursor
    subject: str  # what its cursors are bound to
    fields: Sequence[str]
    unknown: list[str]

    def rank(self) -> Ranking:
        model, catalog, history, _ = self.visit.snapshot
        return recommend(model, catalog, history, self.query)


class Visit:
    def __init__(
        self, engine: Engine, snapshot: Snapshot, request: Visitor, visible: Visible, now: float
    ):
        self.engine, self.snapshot, self.visible, self.now = engine, snapshot, visible, now
        self.catalog, self.zone = snapshot.catalog, engine.settings.zone
        user, session, at = request.user_id, request.session_id, request.at
        self.at = at.replace(tzinfo=at.tzinfo or self.zone).timestamp() if at else now
        self.visitor = visitor_of(engine.store.id, user, session, snapshot.history.first_session)
        self._who = f"user {user}" if user else f"guest {session or ''}"
        self._unknown: list[str] = []
        self._history = self._keys(request.history, self._unknown) if request.history else NO_ITEMS

    def shelf(self, rota: Rota, options: ShelfOptions, context: Context) -> Order:
        check_shelf(rota, options, context)
        plan, item_ids = rota.plan_for(self.visitor), context.item_ids or ()
        about = "\n".join(item_ids) if item_ids and about_items(rota, options) else ""
        order = self._order(rota.name, plan, options, about, item_ids, options.measure is not None)
        if context.interests and plan.base == "for-you":
            words = context.interests
            order.query.text = words if isinstance(words, str) else ", ".join(words)
        return order

    def search(self, rota: Rota, request: SearchRequest) -> Order:
        order = self._order(rota.name, rota.usual, request, request.q, (), False)
        order.query.text = request.q
        return order

    def _order(
        self,
        shelf: str,
        plan: Plan,
        options: Options,
        about: str,
        item_ids: Sequence[str],
        by_count: bool,
    ) -> Order:
        subject, cursor = f"{shelf}\n{self._who}\n{about}", START
        if options.cursor is not None:
            cursor = read_cursor(options.cursor, subject, self.engine.secrets.signing_keys())
        unknown, depth = self._unknown.copy(), len(cursor.own)
        dials = PLAIN if by_count else plan.dials
        query = Query(
            at=self.at,
            zone=self.zone,
            shelf=plan.base,
            count=min(options.count, MAX_DEPTH - depth),
            items=self._keys([*dict.fromkeys(item_ids)], unknown) if item_ids else NO_ITEMS,
            history=self._history,
            visible=self.visible,
            by_count=by_count,
            exclude=self._keys(options.exclude, unknown) if options.exclude else NO_ITEMS,
            shown=self.shown(cursor.own + cursor.beside) if depth else NO_ITEMS,
            repeats=plan.repeats if options.repeats is None else options.repeats,
            diversity=dials.diversity if options.diversity is None else options.diversity,
            freshness=dials.freshness if options.freshness is None else options.freshness,
            novelty=dials.novelty if options.novelty is None else options.novelty,
            new_item_share=dials.new_item_share,
            max_per=plan.rules.max_per,
        )
        if options.candidates is not None:
            query.candidates = self._keys([*dict.fromkeys(options.candidates)], unknown)
        if options.filter:
            query.allowed = self.catalog.matching(
                options.filter, context=query.items, at=self.at, visible=self.visible
            )
        self._add_rules(query, plan, depth)
        fields = field_names(options.fields, self.catalog, self.visible) if options.fields else ()
        return Order(self, shelf, plan, query, cursor, subject, fields, unknown)

    def shown(self, keys: list[int]) -> Ints:
        """A cursor from before a restore may hold keys that the store no longer has."""
        size = self.catalog.size
        return np.array([key for key in keys if key < size], np.int32)

    def _add_rules(self, query: Query, plan: Plan, depth: int) -> None:
        rules = plan.rules
        for condition in plan.filters:
            passing = self._passing(condition, query)
            query.allowed = passing if query.allowed is None else query.allowed & passing
        if rules.boosts:
            query.boosts = [Boost(self._passing(b.filter, query), b.factor) for b in rules.boosts]
        if rules.pins:
            query.pins = {
                place - 1 - depth: key
                for item_id, place in rules.pins.items()
                if place > depth and (key := self.catalog.key_of(item_id)) is not None
            }

    def _passing(self, condition: str, query: Query) -> Mask:
        """An operator's filter may use private fields, so its mistakes are not for browsers."""
        try:
            return self.catalog.matching(condition, context=query.items, at=self.at)
        except BadInput as error:
            log.warning("The shelf filter %r does not fit the catalogue: %s", condition, error)
            cause = f": {error}" if self.visible is None else ". The server's log says why."
            message = f"This shelf's filter in handsell.toml does not fit the catalogue{cause}"
            raise BadInput(message, field="shelf") from None

    def _keys(self, ids: Sequence[str], unknown: list[str]) -> Ints:
        keys, key_of = [], self.catalog.key_of
        for item_id in ids:
            key = key_of(item_id)
            # Through filters and likeness, a browser could learn about an item before its time.
            if key is None or (self.visible is not None and self.catalog.born[key] > self.at):
                unknown.append(item_id)
            else:
                keys.append(key)
        return np.array(keys, np.int32)


def field_names(names: list[str], catalog: Catalog, visible: Visible) -> Sequence[str]:
    """The item fields to return. To a browser, a private one is like one that does not exist."""
    known = catalog.field_types if visible is None else visible
    for name in names:
        if name not in known and name != "*":
            which = "field" if visible is None else "public field"
            raise BadInput(f"There is no {which} {name!r}.{hint(name, known)}", field="fields")
    return sorted(known) if "*" in names else names
