import numpy as np
import pytest

from handsell.catalog.catalog import Catalog
from handsell.catalog.content import Content, fit_content
from tests.catalog.texts import aisles, found, items, trained

BREW = {"item_id": "coffee-new", "title": "Zanzibar blend", "description": "An espresso roast"}


def like(catalog, item_id, count=10):
    vector = catalog.content.vectors[catalog.keys[item_id]]
    return [catalog.ids[key] for key in catalog.content.nearest(vector, catalog.servable(0), count)]


def test_items_lie_near_their_own_aisle():
    catalog = trained(items())
    for aisle in ("laptop", "code", "tea"):
        assert aisles(like(catalog, f"{aisle}-0", 12)) == {aisle}
    assert np.linalg.norm(catalog.content.vectors[:60], axis=1) == pytest.approx(1, abs=1e-5)
    assert not {"https", "pictures", "x1", "with"} & set(catalog.content.vocabulary.terms)


def test_the_same_seed_gives_the_same_space():
    first, second = (trained(items()).content for _ in range(2))
    assert np.array_equal(first.vectors, second.vectors)
    assert first.topics == second.topics


def test_a_new_item_folds_in_at_once():
    catalog = trained(items()).edited([BREW])
    assert catalog.content.newcomers.tolist() == [60]
    assert aisles(like(catalog, "coffee-new")) == {"coffee"}
    assert "coffee-new" in like(catalog, "coffee-3", 13)
    assert found(catalog, "zanzibar")[0] == "coffee-new"
    assert catalog.content.topic_of[60] in catalog.content.topic_of[12:24]

    spans, terms, _ = catalog.content.term_links
    own = {catalog.content.vocabulary.terms[term] for term in terms[slice(*spans[60])]}
    assert own == {"espresso", "roast"}


def test_a_copy_of_an_item_folds_in_to_the_same_place():
    catalog = trained(items()).edited([items()[5] | {"item_id": "copy"}])
    content = catalog.content
    assert content.vectors[60] == pytest.approx(content.vectors[5], abs=1e-5)
    assert set(content.terms[60]) == set(content.terms[5])


def test_rewording_moves_an_item_and_a_change_of_price_does_not():
    catalog = trained(items()).edited([items()[1] | {"price": 99}])
    assert not len(catalog.content.newcomers)
    for title in ("Quokka", "Wombat"):
        catalog = catalog.edited([BREW | {"item_id": "laptop-0", "title": title}])
    assert catalog.content.newcomers.tolist() == [0]
    assert aisles(like(catalog, "laptop-1", 11)) == {"laptop"}
    assert "laptop-0" not in like(catalog, "laptop-1", 11) + found(catalog, "laptop", 60)
    assert (found(catalog, "quokka"), found(catalog, "wombat")[0]) == ([], "laptop-0")


def test_edits_made_while_training_ran_or_before_a_restart_are_noticed():
    space = fit_content(Catalog.of(items()), 0)
    restarted = Catalog.of([BREW | {"item_id": "laptop-0"}, *items()[1:], BREW])
    assert Content(space, restarted).newcomers.tolist() == [0, 60]

    reverted = Catalog.of(items())
    reverted = reverted.replaced(content=Content(space, reverted))
    assert aisles(like(reverted, "laptop-0")) == {"laptop"}


def test_more_new_items_than_there_are_spare_rows():
    catalog = trained(items())
    for batch in range(3):
        catalog = catalog.edited([BREW | {"item_id": f"coffee-{batch}-{n}"} for n in range(90)])
    assert len(catalog.content.term_links.spans) >= catalog.size
    assert len(found(catalog, "zanzibar", 270)) == 270
    assert aisles(like(catalog, "coffee-2-89", 282)) == {"coffee"}


def test_with_an_empty_store_the_model_still_knows_its_items():
    space = fit_content(Catalog.of(items()), 0)
    bare = Catalog().updated(
        [(n, i["item_id"], None, None, False) for n, i in enumerate(items())], {}
    )
    assert aisles(like(bare.replaced(content=Content(space, bare)), "code-0")) == {"code"}


def test_drift_comes_from_strange_text_and_not_from_familiar():
    more = [item | {"item_id": f"more {item['item_id']}"} for item in items()]
    assert trained(items()).edited(more).content.drift < 0.01
    strange = [{"item_id": n, "title": "Oboe reed"} for n in range(20)]
    assert trained(items()).edited(strange).content.drift == pytest.approx(0.25)


def test_topics_follow_the_aisles_and_can_be_filtered_on():
    catalog = trained(items())
    garden = next(topic for topic in catalog.content.topics if "garden" in topic.terms)
    context = np.array([catalog.keys["garden-0"]], np.int32)
    for wanted in (garden.id, f'"{garden.name}"', '"garden"', "item.topic"):
        passing = np.flatnonzero(catalog.matching(f"topic == {wanted}", context=context, at=0))
        assert passing.tolist() == list(range(36, 48))


def test_shared_codes_relate_items():
    catalog = trained([{"item_id": f"{n % 3}-{n}", "tags": [f"t{n % 3}"]} for n in range(12)])
    assert aisles(like(catalog, "1-1", 4)) == {"1"}
    assert [topic.name for topic in catalog.content.topics] == ["topic 1", "topic 2"]


def test_no_text_gives_no_space():
    assert fit_content(Catalog(), 0) is None
    assert fit_content(Catalog.of([{"item_id": "a", "price": 3}]), 0) is None


@pytest.mark.parametrize("titles", [["Emma"], ["1984"], ["Emma"] * 5, ["It", "?", "Emma"]])
def test_the_smallest_catalogues(titles):
    catalog = trained([{"item_id": n, "title": title} for n, title in enumerate(titles)])
    catalog = catalog.edited([{"item_id": "new", "title": "Kim"}, {"item_id": "bare"}])
    assert np.isfinite(catalog.content.vectors).all()
    assert 0 <= catalog.content.drift <= 1
    for title in [*titles, "Kim"]:
        assert catalog.fields(catalog.keys[found(catalog, title)[0]])["title"] == title
