"""Routes that answer with lists of items."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Annotated

from fastapi import Query

from handsell.api.limits import Recent
from handsell.api.routing import BROWSERS, Call, Routes
from handsell.errors import Forbidden
from handsell.events import Id
from handsell.history import History
from handsell.schemas import (
    Context,
    Explanation,
    ExplanationRequest,
    ItemList,
    ListRequest,
    Options,
    Page,
    PageRequest,
    SearchRequest,
    ShelfOptions,
    Shelves,
    Visitor,
)
from handsell.service.engine import Snapshot
from handsell.service.recommending import Reply, Wish
from handsell.service.visits import Visible

LONG_HISTORY = 2000  # events
LARGE_CART = 10

ListQuery = Annotated[ListRequest, Query()]

routes = Routes("Lists")
_slow_lane = ThreadPoolExecutor(2, "slow-lane")
_known_filters: Recent[bool] = Recent(100)


@routes.add(
    "GET",
    "/v1/users/{user_id}/recommendations",
    access=("secret", "token"),
    fixed=("shelf", "user_id", "measure"),
    example={"user_id": "reader-1", "count": 5, "fields": ["title"]},
    response_model=ItemList,
)
async def recommend_for_user(call: Call, user_id: Id, query: ListQuery) -> Reply:
    """The `for-you` shelf. An unknown user gets a full list with `personalized: false`."""
    query.user_id = user_id
    return await _shelf(call, query)


@routes.add(
    "GET",
    "/v1/recommendations",
    access=BROWSERS,
    example={"shelf": "popular", "count": 5, "fields": ["title"]},
    response_model=ItemList,
)
async def recommend_by_query(call: Call, query: ListQuery) -> Reply:
    """Any shelf for any context. To give a list, repeat its parameter: `history=1&history=2`."""
    return await _shelf(call, query)


@routes.add(
    "POST",
    "/v1/recommendations",
    access=BROWSERS,
    example={"history": ["1", "2"], "filter": "price < 12", "fields": ["title", "price"]},
    response_model=ItemList,
)
async def recommend(call: Call, body: ListRequest) -> Reply:
    """Any shelf for any context, with the fields in a JSON body."""
    return await _shelf(call, body)


@routes.add(
    "GET",
    "/v1/items/{item_id}/similar",
    access=BROWSERS,
    fixed=("shelf", "item_ids", "measure", "interests"),
    example={"item_id": "1", "count": 5, "fields": ["title"]},
    response_model=ItemList,
)
async def similar_items(call: Call, item_id: Id, query: ListQuery) -> Reply:
    """Items like this one, by their text and by who chooses them."""
    query.shelf, query.item_ids = "similar", [item_id]
    return await _shelf(call, query)


@routes.add(
    "GET",
    "/v1/items/{item_id}/together",
    access=BROWSERS,
    fixed=("shelf", "item_ids", "interests"),
    example={"item_id": "1", "count": 5, "fields": ["title"]},
    response_model=ItemList,
)
async def bought_together(call: Call, item_id: Id, query: ListQuery) -> Reply:
    """Items that share a basket with this one. The list is short when there are few."""
    query.shelf, query.item_ids = "together", [item_id]
    return await _shelf(call, query)


@routes.add(
    "POST",
    "/v1/pages",
    access=BROWSERS,
    example={
        "user_id": "reader-1",
        "item_ids": ["1"],
        "shelves": [{"shelf": "similar", "count": 4}, {"shelf": "for-you", "count": 4}],
    },
    response_model=Page,
)
async def fill_page(call: Call, body: PageRequest) -> Reply:
    """Several shelves for one context, with no item twice."""
    call.charge(len(body.shelves) - 1)
    page = await _answer(call, body, body.shelves)
    for shelf in page["shelves"]:
        _count(call, shelf)
    return page


@routes.add(
    "GET",
    "/v1/search",
    access=BROWSERS,
    example={"q": "a voyage at sea", "count": 5, "fields": ["title"]},
    response_model=ItemList,
)
async def search(call: Call, query: Annotated[SearchRequest, Query()]) -> Reply:
    """Search by meaning. Exact titles come first, and a visitor's taste orders the rest."""
    return await _shelf(call, query)


@routes.add(
    "POST",
    "/v1/explanations",
    example={"user_id": "reader-1", "target_item_id": "17"},
    refusals=[404],
    response_model=Explanation,
)
async def explain(call: Call, body: ExplanationRequest) -> Reply:
    """Why an item is on a request's list, or which stage dropped it."""
    snapshot = await _read(call, body, [body])
    return await _in_slow_lane(call, call.worker.recommender.explain, body, snapshot)


@routes.add("GET", "/v1/shelves")
async def list_shelves(call: Call) -> Shelves:
    """The built-in shelves, and those named in `handsell.toml`."""
    return call.worker.recommender.describe()


async def _shelf(call: Call, request: ListRequest | SearchRequest) -> Reply:
    return _count(call, await _answer(call, request, [request]))


async def _answer(call: Call, request: Wish, lists: Sequence[Options]) -> Reply:
    recommender, snapshot = call.worker.recommender, await _read(call, request, lists)
    if _may_be_slow(snapshot.history, request, lists):
        return await _in_slow_lane(call, recommender.recommend, request, snapshot)
    # Requests that arrive together take each step together, while its code is in the CPU's caches.
    spent, started = 0.0, perf_counter()
    steps = recommender.steps(request, snapshot, _visible(call))
    try:
        while True:
            next(steps)
            spent += perf_counter() - started
            await asyncio.sleep(0)
            started = perf_counter()
    except StopIteration as end:
        call.worker.metrics.stages("ranking").observe(spent + perf_counter() - started)
        return end.value


async def _read(call: Call, request: Visitor, lists: Sequence[Options]) -> Snapshot:
    if call.from_browser:
        _confine(call, request, lists)
    started = perf_counter()
    snapshot = await call.engine.read(request.user_id, request.session_id)
    call.worker.metrics.stages("history").observe(perf_counter() - started)
    return snapshot


def _visible(call: Call) -> Visible:
    return frozenset(call.engine.settings.browser.public_fields) if call.from_browser else None


async def _in_slow_lane(
    call: Call, method: Callable[..., Reply], request: Visitor, snapshot: Snapshot
) -> Reply:
    def timed() -> Reply:
        with call.worker.metrics.stages("ranking").time():
            return method(request, snapshot, _visible(call))

    return await asyncio.get_running_loop().run_in_executor(_slow_lane, timed)


def _confine(call: Call, request: Visitor, lists: Sequence[Options]) -> None:
    """Holds a browser to the present, and to its own visitor."""
    caller = call.caller
    caller.check_names(request.user_id, request.session_id)
    request.user_id, request.session_id = caller.user_id, caller.session_id
    if request.at is not None:
        raise Forbidden("`at` needs the secret key, since it can show items before their time.")
    if caller.credential == "publishable":
        for each in lists:
            if isinstance(each, ShelfOptions) and call.worker.recommender.is_personal(each.shelf):
                raise Forbidden(f"`{each.shelf}` is personal. Get a token from POST /v1/tokens.")


def _may_be_slow(history: History, request: Visitor, lists: Sequence[Options]) -> bool:
    """A trip to a thread costs about as much as a usual list, so only these are worth it."""
    slow = len(history.events) > LONG_HISTORY or len(lists) > 6
    slow |= isinstance(request, Context) and len(request.item_ids or ()) > LARGE_CART
    for each in lists:
        if each.filter:
            slow |= not _known_filters.get(each.filter, False)
            _known_filters.set(each.filter, True)
        slow |= bool(each.cursor or (isinstance(each, ShelfOptions) and each.measure))
    return slow


def _count(call: Call, served: Reply) -> Reply:
    degraded = served.get("degraded", False)
    call.worker.metrics.lists(served["shelf"], served["personalized"], degraded).inc()
    return served
