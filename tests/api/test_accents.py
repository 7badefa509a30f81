"""An accent may be part of its letter or follow it, and both spell the same word."""

from unicodedata import normalize

import pytest

from tests import shop
from tests.running import Server, run
from tests.service.traffic import ids

FORMS = ["NFC", "NFD"]


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    home = tmp_path_factory.mktemp("accents")
    settings = '[shelves.one]\nbase = "new"\nmax_per = {"marqué" = 1}\n'
    (home / "handsell.toml").write_text(normalize("NFD", settings), encoding="utf-8")

    def item(door, form):
        name, brand = normalize(form, "marqué"), normalize(form, "Crème 한글")
        return {
            "item_id": f"{door}-{form}",
            name: brand,
            "tags": f"{brand}|" if door == "file" else [brand],
        }

    for form in FORMS:
        shop.write_csv(home / "items.csv", [item("file", form)])
        run(home, "import", "items", home / "items.csv")
    with Server(home) as server:
        for form in FORMS:
            server.http.post("/v1/items", json=item("api", form)).raise_for_status()
        yield server.http


def listed(http, **options):
    return http.post("/v1/recommendations", json={"shelf": "new"} | options)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "text", ['marqué == "Crème 한글"', '`marqué` in ["Crème 한글"]', 'tags has "Crème 한글"']
)
def test_a_filter_matches_text_however_either_was_spelt(http, text, form):
    found = ids(listed(http, filter=normalize(form, text)))
    assert sorted(found) == ["api-NFC", "api-NFD", "file-NFC", "file-NFD"]


@pytest.mark.parametrize("form", FORMS)
def test_a_field_has_one_name_and_gives_its_text_back_as_it_was_sent(http, form):
    reply = listed(http, candidates=["api-NFD"], fields=[normalize(form, "marqué")])
    assert reply.json()["items"][0]["fields"] == {"marqué": normalize("NFD", "Crème 한글")}


def test_a_cap_counts_both_spellings_together(http):
    assert len(ids(listed(http, shelf="one", filter="tags is not missing"))) == 1


def test_ids_are_kept_apart_and_given_back_exactly(http):
    both = [normalize(form, "é") for form in FORMS]
    stored = http.post("/v1/items", json={"items": [{"item_id": item_id} for item_id in both]})
    assert stored.json()["created"] == 2
    for item_id in both:
        assert ids(listed(http, filter=f'item_id == "{item_id}"')) == [item_id]
        assert http.get(f"/v1/items/{item_id}").json()["item_id"] == item_id
