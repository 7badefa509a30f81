import pytest

from handsell.catalog.catalog import Catalog
from handsell.errors import NotFound
from handsell.service.meaning import related_terms, topics
from tests.catalog.texts import AISLES, aisles, items, trained


def test_topics_count_and_show_only_what_can_be_served():
    catalog = trained(items()).edited([items()[0] | {"available": False}])
    listed = topics(catalog, at=0).topics
    assert [topic.size for topic in listed] == [12, 12, 12, 12, 11]
    assert [len(aisles(topic.item_ids)) for topic in listed] == [1] * 5
    assert "laptop-0" not in listed[-1].item_ids
    assert set(listed[-1].terms) & set(AISLES["laptop"].split())


def test_related_terms_include_one_that_never_shares_an_item():
    related = [each.term for each in related_terms(trained(items()), "Laptop", 10).related]
    assert "notebook" in related
    assert not {"laptop", "espresso", "compiler"} & set(related)


def test_a_surname_stands_for_the_names_that_have_it():
    related = [each.term for each in related_terms(trained(items()), "Gardenson", 10).related]
    assert "compost" in related


def test_an_unknown_term_or_no_model():
    assert topics(Catalog(), at=0).topics == []
    for catalog in (Catalog(), trained(items())):
        with pytest.raises(NotFound):
            related_terms(catalog, "xylophone", 5)
