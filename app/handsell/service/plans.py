"""What can be worked out once about a shelf: its rules, its arms, and the fields it takes."""

import logging
import time
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import blake2s
from itertools import accumulate

from handsell.catalog.catalog import Catalog
from handsell.catalog.filters import hint, mentions_context
from handsell.catalog.table import STANDARD_FIELDS
from handsell.errors import BadInput
from handsell.pipeline.eligibility import REPEATING_SHELVES
from handsell.shelves import BUILT_IN_SHELVES, HOLDOUT, SEARCH, Arm, Dials, Rules, Shelf
from handsell.store.served import ANONYMOUS, line_of

DIALS = ("diversity", "freshness", "novelty")
PLAIN = Dials(diversity=0, freshness=0, novelty=0, new_item_share=0)
_VARIED = ("for-you", "similar", "together")  # the others have an order that people rely on
_ABOUT_ITEMS = ("similar", "together")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Plan:
    """How one arm of a shelf is served."""

    arm: str | None
    line: str  # what its lists are counted under
    base: str
    rules: Rules
    filters: tuple[str, ...]
    dials: Dials
    repeats: bool


@dataclass(frozen=True, slots=True)
class Rota:
    """A shelf's plans, and which visitors get which."""

    name: str
    shelf: Shelf
    usual: Plan  # with no experiment, or for a visitor who cannot be recognised again
    arms: tuple[Plan, ...]
    bounds: tuple[float, ...]
    needs_items: bool
    takes_interests: bool
    counts_baskets: bool
    tested_dials: frozenset[str]
    fixed_repeats: bool | None  # a request may not say otherwise

    def plan_for(self, visitor: str) -> Plan:
        if not self.arms or visitor == ANONYMOUS:
            return self.usual
        # The line differs between experiments, so that one's arms say nothing of another's.
        lot = blake2s((self.arms[0].line + visitor).encode(), digest_size=4).digest()
        return self.arms[bisect(self.bounds, int.from_bytes(lot) / 2**32)]


def rotas(named: Mapping[str, Shelf], dials: Dials) -> dict[str, Rota]:
    shelves = [*((base, Shelf(base=base)) for base in BUILT_IN_SHELVES), *named.items()]
    return {name: _rota(name, shelf, dials) for name, shelf in shelves}


def search_rota() -> Rota:
    rota = _rota(SEARCH, Shelf(), PLAIN)
    return replace(rota, usual=replace(rota.usual, base=SEARCH))


def check_fields(rotas: Iterable[Rota], catalog: Catalog) -> None:
    """Refuse a rule on a field that no item has, unless the items' fields are yet to come."""
    if catalog.field_types.keys() <= STANDARD_FIELDS.keys():
        return
    for rota in rotas:
        for plan in (rota.usual, *rota.arms):
            with _blamed(rota.name):
                for condition in _conditions(plan):
                    catalog.matching(condition, at=time.time())
                for field in plan.rules.max_per.keys() - catalog.field_types.keys():
                    advice = hint(field, catalog.field_types)
                    raise BadInput(f"There is no field `{field}` for `max_per`.{advice}")
        for item_id in (pin for pin in rota.shelf.pins if catalog.key_of(pin) is None):
            log.warning("The shelf `%s` pins %r, which is not an item yet.", rota.name, item_id)


def _rota(name: str, shelf: Shelf, dials: Dials) -> Rota:
    arms = shelf.arms or {"control": Arm()}
    total = sum(arm.weight for arm in arms.values())
    shares = [(1 - shelf.holdout) * arm.weight / total for arm in arms.values()]
    # Results from before a change of arms or shares cannot be added to those after it.
    design = shelf.model_dump_json(include={"arms", "holdout"}, exclude_defaults=True)

    def plan(label: str | None, arm: Arm) -> Plan:
        line = line_of(name, design, label) if label else line_of(name)
        rules = shelf.under(arm)
        chosen = rules.model_dump(include=set(Dials.model_fields), exclude_none=True)
        return Plan(
            arm=label,
            line=line,
            base=rules.base,
            rules=rules,
            filters=tuple(filter(None, (shelf.filter, arm.filter))),
            dials=(dials if rules.base in _VARIED else PLAIN).model_copy(update=chosen),
            repeats=bool(rules.repeats) or rules.base in REPEATING_SHELVES,
        )

    usual = plan(None, next(iter(arms.values())))
    plans = [plan(label, arm) for label, arm in arms.items() if shelf.arms or shelf.holdout]
    if shelf.holdout:
        plans.append(plan(HOLDOUT, Arm(base="popular", **PLAIN.model_dump())))
    every = [usual, *plans]
    bases = {plan.base for plan in every}
    reshaped = shelf.boosts or shelf.pins or shelf.max_per or plans
    forbids_repeats = any(plan.rules.repeats is False for plan in every)
    with _blamed(name):
        mentions = [mentions_context(text) for plan in every for text in _conditions(plan)]
    return Rota(
        name=name,
        shelf=shelf,
        usual=usual,
        arms=tuple(plans),
        bounds=tuple(accumulate(shares))[: len(plans) - 1],
        needs_items=any(mentions) or not bases.isdisjoint(_ABOUT_ITEMS),
        takes_interests="for-you" in bases,
        counts_baskets=bases == {"together"} and not reshaped,
        tested_dials=frozenset(DIALS) & {f for arm in arms.values() for f in arm.model_fields_set},
        fixed_repeats=False if forbids_repeats else bool(bases & set(REPEATING_SHELVES)) or None,
    )


def _conditions(plan: Plan) -> list[str]:
    return [*plan.filters, *(boost.filter for boost in plan.rules.boosts)]


@contextmanager
def _blamed(shelf: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"In the shelf `{shelf}` of handsell.toml: {error}") from None
