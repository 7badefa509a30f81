"""The visitors most like one."""

from handsell.algorithms.profile import peers_of
from handsell.catalog.catalog import Catalog
from handsell.history import NO_VISITOR, History
from handsell.model.model import Model
from handsell.pipeline.context import Context
from handsell.pipeline.query import Query


def like_minded(
    model: Model | None, catalog: Catalog, history: History, count: int
) -> list[tuple[int, float]]:
    """Their keys in the store, each with a likeness in which the visitor's twin would have 1."""
    context = Context(model, catalog, history, Query(at=0))
    if not context.has_profile:
        return []
    rows, similarities = peers_of(context.knowledge, context.taste, history.visitor, count)
    twin = len(context.taste.items) ** -0.5
    keys, likenesses = context.arrays.visitors.keys[rows], (similarities / twin).clip(0, 1)
    found = zip(keys.tolist(), likenesses.tolist(), strict=True)
    return [peer for peer in found if peer[0] != NO_VISITOR]
