"""What the model has learnt: topics, related terms and like-minded users."""

import time
from asyncio import to_thread
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from handsell.api.routing import Call, Routes
from handsell.events import Id
from handsell.schemas import MAX_COUNT, SimilarUsers
from handsell.service.meaning import RelatedTerms, Topics, related_terms, topics

routes = Routes("Insights")


class HowMany(BaseModel):
    model_config = ConfigDict(extra="forbid")

    count: int = Field(10, ge=1, le=MAX_COUNT, description="How many to give.")


CountQuery = Annotated[HowMany, Query()]


@routes.add("GET", "/v1/topics")
async def list_topics(call: Call) -> Topics:
    """Clusters of the catalogue, each named by its terms. A filter can name one: `topic == 3`."""
    return await to_thread(topics, (await call.engine.read()).catalog, time.time())


@routes.add("GET", "/v1/terms/{term}/related", example={"term": "sea", "count": 5}, refusals=[404])
async def find_related_terms(call: Call, term: Id, query: CountQuery) -> RelatedTerms:
    """Words that the catalogue uses in the same sense as this one."""
    return await to_thread(related_terms, (await call.engine.read()).catalog, term, query.count)


@routes.add("GET", "/v1/users/{user_id}/similar", example={"user_id": "reader-1", "count": 5})
async def similar_users(call: Call, user_id: Id, query: CountQuery) -> SimilarUsers:
    """The users whose taste is nearest to this one's."""
    snapshot = await call.engine.read(user_id)
    return await to_thread(call.worker.recommender.similar_users, snapshot, query.count)
