"""A field that a shelf cannot honour is refused, never passed over."""

from collections.abc import Sequence

from handsell.catalog.filters import mentions_context
from handsell.errors import BadInput
from handsell.schemas import Context, Options, ShelfOptions
from handsell.service.plans import DIALS, Rota


def check_context(context: Context, shelves: Sequence[tuple[Rota, Options]]) -> None:
    """The shelves of a page share one context, so it is enough that one of them uses each field."""
    if context.item_ids and not any(about_items(*shelf) for shelf in shelves):
        raise BadInput(
            f"{_names(shelves)} cannot use `item_ids`. Ask for `similar` or `together`, or send "
            "the ids as `history` or `exclude`.",
            field="item_ids",
        )
    if context.interests and not any(rota.takes_interests for rota, _ in shelves):
        message = f"{_names(shelves)} cannot use `interests`. Ask for `for-you`, or search."
        raise BadInput(message, field="interests")


def check_shelf(rota: Rota, options: ShelfOptions, context: Context) -> None:
    if not context.item_ids and about_items(rota, options):
        asker = f"`{rota.name}`" if rota.needs_items else "The filter"
        raise BadInput(f"{asker} is about an item or a cart: give `item_ids`.", field="item_ids")
    if options.repeats is not None and rota.fixed_repeats not in (None, options.repeats):
        rule = "shows what the visitor already has" if rota.fixed_repeats else "allows no repeats"
        raise BadInput(f"`{rota.name}` {rule}: leave `repeats` out.", field="repeats")
    for dial in rota.tested_dials:
        if getattr(options, dial) is not None:
            message = f"The experiment on `{rota.name}` sets `{dial}`: leave it out."
            raise BadInput(message, field=dial)
    if options.measure:
        _check_measure(rota, options)


def _check_measure(rota: Rota, options: Options) -> None:
    if not rota.counts_baskets:
        raise BadInput(
            f"`{rota.name}` cannot use `measure`. It is for `together`, with no boosts, pins, caps "
            "or experiment.",
            field="measure",
        )
    for dial in DIALS:
        if getattr(options, dial):
            raise BadInput(f"`measure=count` is not re-ranked: leave `{dial}` out.", field=dial)


def about_items(rota: Rota, options: Options) -> bool:
    return rota.needs_items or (options.filter is not None and mentions_context(options.filter))


def _names(shelves: Sequence[tuple[Rota, Options]]) -> str:
    return " and ".join(dict.fromkeys(f"`{rota.name}`" for rota, _ in shelves))
