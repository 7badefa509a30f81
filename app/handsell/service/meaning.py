"""What the model has learnt of the catalogue's text: its topics, and which terms are related."""

import numpy as np
from pydantic import BaseModel, Field

from handsell.catalog.catalog import Catalog
from handsell.errors import NotFound

EXAMPLES = 5


class Topic(BaseModel):
    id: int = Field(description="For a filter such as `topic == 3`. Training renumbers topics.")
    name: str
    terms: list[str] = Field(description="The most telling first.")
    size: int = Field(description="How many of its items can be served now.")
    item_ids: list[str] = Field(description="Some of those, the most typical first.")


class Topics(BaseModel):
    topics: list[Topic] = Field(description="The largest first. Empty before any training.")


class RelatedTerm(BaseModel):
    term: str
    score: float = Field(description="From 0 to 1: their cosine, less for a rare term.")


class RelatedTerms(BaseModel):
    term: str
    related: list[RelatedTerm]


def topics(catalog: Catalog, at: float) -> Topics:
    if not (content := catalog.content):
        return Topics(topics=[])
    topic_of = content.topic_of[: catalog.size] * catalog.servable(at)
    found = []
    for topic, centre in zip(content.topics, content.space.topic_centres, strict=True):
        members = topic_of == topic.id
        if size := int(np.count_nonzero(members)):
            examples = [catalog.ids[key] for key in content.nearest(centre, members, EXAMPLES)]
            found.append(Topic(**topic._asdict(), size=size, item_ids=examples))
    return Topics(topics=sorted(found, key=lambda topic: -topic.size))


def related_terms(catalog: Catalog, term: str, count: int) -> RelatedTerms:
    if not catalog.content:
        raise NotFound("No terms are known yet. Give items some text, and train a model.")
    related = catalog.content.searcher.related(term, count)
    if related is None:
        raise NotFound(f"The last training found no term {term!r} that could relate items.")
    return RelatedTerms(
        term=term, related=[RelatedTerm(term=other, score=score) for other, score in related]
    )
