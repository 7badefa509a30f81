"""The one place that decides what a list may hold. Every source draws only from what is left."""

from handsell.algorithms.arrays import Ints
from handsell.pipeline.context import Context
from handsell.pipeline.query import NO_ITEMS

REPEATING_SHELVES = ("recent", "again")


def decide(context: Context) -> None:
    """Fill `context.eligible`."""
    query, eligible = context.query, context.eligible
    eligible.start(context.catalog.servable(query.at), query.allowed)
    if query.candidates is not None:
        eligible.keep_only(query.candidates)
    for _, items, groups in _exclusions(context):
        if len(items):
            eligible.strike(items, groups)


def obstacle(context: Context, item: int) -> str | None:
    """Which rule, if any, keeps the item off the list."""
    query = context.query
    if reason := context.catalog.why_unservable(item, query.at):
        return reason
    if query.candidates is not None and item not in query.candidates:
        return "not among the candidates"
    if query.allowed is not None and not query.allowed[item]:
        return "filter"
    left = context.eligible
    left.start(context.catalog.servable(query.at))
    for rule, items, groups in _exclusions(context):
        left.strike(items, groups)
        if not left.mask[item]:
            return rule if item in items else f"another item of its group is {rule}"
    return None


def _exclusions(context: Context) -> tuple[tuple[str, Ints, Ints], ...]:
    """Each rule's name and items, and the groups where it takes their other editions too."""
    query, taste, groups = context.query, context.taste, context.catalog.next_in_group
    repeats = query.repeats or query.shelf in REPEATING_SHELVES
    return (
        ("the subject of the list", query.items, groups),
        ("excluded", query.exclude, NO_ITEMS),
        ("disliked", taste.disliked, groups),
        ("already owned", NO_ITEMS if repeats else taste.owned, groups),
        ("already shown", query.shown, groups),
    )
