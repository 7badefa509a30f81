"""The catalogue."""

from asyncio import to_thread
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from handsell.api.routing import Call, Routes
from handsell.errors import BadInput
from handsell.events import Id
from handsell.items import Item, ItemFields
from handsell.replies import ItemsStored

MAX_ITEMS = 1000

routes = Routes("Catalogue")


class ItemBatch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    items: list[Item] = Field(max_length=MAX_ITEMS)


OneOrMany = Annotated[
    Annotated[Item, Tag("one")] | Annotated[ItemBatch, Tag("many")],
    Discriminator(lambda body: "many" if "items" in body and "item_id" not in body else "one"),
]

_EXAMPLE = {"item_id": "new-1", "title": "The Sea-Wolf", "genres": ["sea"], "price": 8.99}


@routes.add("POST", "/v1/items", example={"items": [_EXAMPLE]})
async def put_items(call: Call, body: OneOrMany) -> ItemsStored:
    """Create or replace one item or a batch, whole or not at all."""
    items = body.items if isinstance(body, ItemBatch) else [body]
    created = await to_thread(call.engine.store.put_items, items)
    return ItemsStored(created=created, replaced=len({item.item_id for item in items}) - created)


@routes.add(
    "GET", "/v1/items/{item_id}", example={"item_id": "1"}, refusals=[404], response_model=Item
)
async def get_item(call: Call, item_id: Id) -> dict[str, Any]:
    """An item with all its fields."""
    return await to_thread(call.engine.store.item, item_id)


@routes.add("PUT", "/v1/items/{item_id}", example=_EXAMPLE, response_model=Item)
async def put_item(call: Call, item_id: Id, body: ItemFields) -> dict[str, Any]:
    """Create an item, or replace all its fields. It can be served on the very next request."""
    item = Item(item_id=item_id, **_fields(item_id, body))
    await to_thread(call.engine.store.put_items, [item])
    return await get_item(call, item_id)


@routes.add(
    "PATCH",
    "/v1/items/{item_id}",
    example={"item_id": "1", "price": 6.99},
    refusals=[404],
    response_model=Item,
)
async def patch_item(call: Call, item_id: Id, body: ItemFields) -> dict[str, Any]:
    """Change only the fields given; null removes one. `available: false` takes an item off every
    shelf at once.
    """
    return await to_thread(call.engine.store.patch_item, item_id, _fields(item_id, body))


@routes.add(
    "DELETE", "/v1/items/{item_id}", example={"item_id": "200"}, refusals=[404], status_code=204
)
async def delete_item(call: Call, item_id: Id) -> None:
    """Take an item off every shelf for good. No event revives it; only writing it again does."""
    await to_thread(call.engine.store.delete_item, item_id)


def _fields(item_id: str, body: ItemFields) -> dict[str, Any]:
    if body.item_id not in (None, item_id):
        raise BadInput("The body's item_id is not the path's. Leave it out.", field="item_id")
    return body.given()
