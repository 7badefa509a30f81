import numpy as np
import pytest

from tests.catalog.texts import aisles, found, items, trained

NAMED = [
    {"item_id": "long", "title": "Compost roses and more compost roses", "description": "soil"},
    {"item_id": "series", "title": "Compost Roses (Hedges, #2)"},
    {"item_id": "exact", "title": "Compost Roses"},
    {"item_id": "about", "title": "The life of Émile Zola", "description": "Émile Zola's years"},
    {"item_id": "by", "title": "Germinal", "authors": ["Émile Zola"], "sku": "BK-20931"},
]


@pytest.fixture(scope="module")
def shop():
    return trained(items() + NAMED)


def test_a_word_finds_its_own_items_and_then_its_synonyms(shop):
    titles = [shop.fields(shop.keys[item_id])["title"] for item_id in found(shop, "notebook", 30)]
    assert [title.split()[0] for title in titles] == ["notebook"] * 6 + ["laptop"] * 6


def test_a_word_with_two_senses_follows_its_neighbours(shop):
    assert aisles(found(shop, "java", 12)) == {"coffee", "code"}
    assert aisles(found(shop, "java coffee", 12)) == {"coffee"}
    assert aisles(found(shop, "java compiler", 12)) == {"code"}


def test_an_exact_title_or_author_comes_first(shop):
    assert found(shop, "compost ROSES!")[:2] == ["exact", "series"]
    assert found(shop, "emile zola")[:2] == ["by", "about"]


def test_codes_plurals_and_unspaced_scripts(shop):
    assert found(shop, "bk20931")[0] == found(shop, "20931")[0] == "by"
    assert aisles(found(shop, "keyboards")) == {"laptop"}
    assert aisles(found(shop, "我想买乌龙茶")) == {"tea"}


def test_a_word_that_no_item_has_is_taken_for_the_start_of_one(shop):
    assert aisles(found(shop, "espr")) == {"coffee"}
    assert found(shop, "emile zol")[0] in ("by", "about")
    assert found(shop, "acm", visible={"title"}) == []


@pytest.mark.parametrize("text", ["", "  ", "?!", "xylophone", "the xylophone", "pictures"])
def test_words_that_no_item_has_find_nothing(shop, text):
    assert found(shop, text) == []


def test_results_are_eligible_distinct_and_in_order(shop):
    eligible = shop.matching("price >= 10", at=0)
    keys, scores = shop.content.search("java " + " ".join(map(str, range(99))), eligible, 3)
    assert len(set(keys)) == 3
    assert eligible[keys].all()
    assert 1 >= scores[0] >= scores[1] >= scores[2] > 0


def test_a_private_field_cannot_be_searched(shop):
    assert aisles(found(shop, "acme")) == {"garden"}
    assert found(shop, "acme", visible={"title"}) == []
    assert found(shop, "java acme", visible={"title"}) == found(shop, "java zzz", visible={"title"})


def test_a_deleted_items_words_find_nothing():
    kettle = {"item_id": "kettle", "title": "Zanzibar", "description": "espresso roast beans"}
    catalog = trained([*items(), kettle])
    assert aisles(found(catalog, "zanzibar")) == {"kettle", "coffee"}
    assert found(catalog.edited([kettle | {"deleted": True}]), "zanzibar") == []


def test_a_narrow_filter_reaches_the_last_holders_of_a_common_word():
    catalog = trained([{"item_id": n, "title": f"Mug {n}", "price": n} for n in range(1500)])
    keys, _ = catalog.content.search("mug", catalog.matching("price > 1496", at=0), 10)
    assert np.sort(keys).tolist() == [1497, 1498, 1499]
    assert found(catalog, "mug 1400")[0] == "1400"


def test_among_many_equal_matches_the_popular_come_first():
    catalog = trained([{"item_id": n, "tags": ["mug" if n % 2 else "pan"]} for n in range(1500)])
    popular = np.array([1400, 1301, 1101], np.int32)
    keys, _ = catalog.content.search("mug", catalog.servable(0), 3, popular=popular)
    assert keys[:2].tolist() == [1301, 1101]
    assert keys[2] % 2
