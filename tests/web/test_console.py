import json
import re
import shutil
import subprocess
import tomllib

import pytest
from playwright.sync_api import expect

from handsell.shelves import Shelf
from tests.running import API_KEY, Server, environment

HOSTILE = "Nasty <img src=x onerror=alert(1)><script>alert(2)</script>'\"$(false)"


@pytest.fixture
def visit(page, demo):
    return lambda fragment="": page.goto(f"{demo.url}/console#key=demo&{fragment}")


def shelf(page, name):
    return page.locator(f"store-shelf[shelf={name}]")


def titles(element):
    expect(element).to_have_attribute("state", "ready")
    return element.locator("[part=title]").all_text_contents()


def pane(page, name):
    return page.get_by_role("region", name=f"Shelf {name}")


def test_the_printed_link_opens_the_storefront_and_loads_nothing_from_elsewhere(page, demo):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(re.search(r"\S+/console#\S+", demo.printed)[0])
    assert len(titles(shelf(page, "for-you"))) == 14
    expect(page.get_by_label("Shopping as")).to_have_value("reader-1")
    expect(shelf(page, "for-you")).to_contain_text("Because you liked")
    assert "key" not in page.url
    assert all(url.startswith(demo.url) for url in requested)


def test_it_asks_for_the_key_and_forgets_it(page, demo):
    page.goto(f"{demo.url}/console")
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("not this server's API key")
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type("demo\n")
    page.get_by_role("button", name="Forget key").click()
    page.reload()
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_guest_searches_opens_buys_and_dislikes_and_the_shelves_follow(page, visit):
    visit()
    expect(shelf(page, "for-you")).to_contain_text("Not personal yet")
    page.get_by_label("Search").fill("study in scarlet")
    page.keyboard.press("Enter")
    page.locator("store-shelf[q]").get_by_role("link", name="A Study in Scarlet").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("A Study in Scarlet")
    assert "The Sign of the Four" in titles(shelf(page, "similar"))
    assert "The Sign of the Four" in titles(shelf(page, "together"))

    page.get_by_role("article").get_by_role("button", name="Buy").click()
    expect(page.get_by_role("status")).to_contain_text("Bought")
    page.get_by_role("link", name="Storefront").click()
    for_you = shelf(page, "for-you")
    assert "The Sign of the Four" in titles(for_you)[:3]
    assert "A Study in Scarlet" not in titles(for_you)
    assert titles(shelf(page, "recent")) == ["A Study in Scarlet"]

    for_you.get_by_role("button", name="Dislike The Sign of the Four").press("Enter")
    expect(for_you.get_by_role("link", name="The Sign of the Four")).to_have_count(0)
    expect(for_you.locator("[part=link]:focus")).to_have_count(1)

    page.get_by_role("button", name="New guest").click()
    expect(shelf(page, "for-you")).to_contain_text("Not personal yet")


def test_looking_as_a_user_adds_no_event(page, visit, demo):
    before = demo.http.get("/v1/users/reader-2/events").json()
    visit()
    page.get_by_label("Shopping as").fill("reader-2")
    page.keyboard.press("Enter")
    expect(shelf(page, "for-you")).to_contain_text("Because you liked")
    page.get_by_role("link", name="Health").click()
    expect(page.get_by_role("heading", name="Models")).to_be_visible()
    assert demo.http.get("/v1/users/reader-2/events").json() == before


def test_hostile_text_stays_text_and_script_addresses_are_dropped(page, visit, demo):
    script = " JavaScript:alert(3)"
    item = {"item_id": "<b>/#&x", "title": HOSTILE, "description": HOSTILE, "authors": [HOSTILE]}
    demo.http.post("/v1/items", json=item | {"image_url": script, "url": script}).raise_for_status()
    try:
        visit("q=nasty")
        page.get_by_role("link", name=HOSTILE).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
        expect(page.locator("main img, main script, main [href*=alert]")).to_have_count(0)

        page.get_by_role("link", name="Workbench").click()
        pane(page, "A").get_by_label("Why not this item?").fill(item["item_id"])
        page.keyboard.press("Enter")
        expect(pane(page, "A").locator(".explanation h3")).to_have_text(HOSTILE)
        expect(page.locator("main img, main script")).to_have_count(0)
    finally:
        demo.http.delete("/v1/items/%3Cb%3E%2F%23%26x").raise_for_status()


def test_an_item_with_many_fields_folds_most_away(page, visit, demo):
    item = {"item_id": "wordy", "price": 3.25} | {f"fact_{n}": n for n in range(12)}
    demo.http.post("/v1/items", json=item | {"available": False}).raise_for_status()
    visit("item=wordy")
    expect(page.get_by_role("article").get_by_text("3.25")).to_be_visible()
    last = page.locator("dt", has_text="Fact 11")
    expect(last).to_be_hidden()
    page.get_by_text("Other fields").click()
    expect(last).to_be_visible()


def test_the_workbench_marks_a_mistake_compares_and_explains(page, visit):
    visit("view=workbench&user=reader-1")
    left, right = pane(page, "A"), pane(page, "B")
    left.get_by_label("Filter").fill("price < 10 and yaer > 1900")
    expect(left.get_by_role("alert")).to_contain_text("year")
    expect(left.locator("mark")).to_have_text("y")

    left.get_by_label("Filter").fill('title == "Emma"')
    expect(left.get_by_role("listitem")).to_have_count(1)
    left.get_by_label("Why not this item?").fill("Persuasion")
    page.keyboard.press("Enter")
    expect(left.locator(".explanation")).to_contain_text(re.compile("Persuasion.*Dropped.*filter"))

    left.get_by_label("Filter").clear()
    right.get_by_role("combobox").select_option("for-you")
    expect(left.locator(".elsewhere")).to_have_text([f"{n} in B" for n in range(1, 11)])
    right.get_by_role("slider", name="Diversity").press("End")
    expect(right.locator(".elsewhere", has_text="Only in B").first).to_be_visible()


def test_what_the_workbench_writes_out_runs_as_it_is(page, visit, demo):
    visit("view=workbench&user=reader-1")
    left = pane(page, "A")
    condition = 'title != "Alice\'s $(false) `false`" and year > 1890'
    left.get_by_role("combobox").select_option("cheap-fantasy")
    left.get_by_role("slider", name="Novelty").press("End")
    with page.expect_response(lambda reply: "1890" in (reply.request.post_data or "")) as shown:
        left.get_by_label("Filter").fill(condition)
    curl, toml = left.locator("pre").all_text_contents()

    variables = environment(demo.folder, api_key="demo")
    done = subprocess.run(curl, shell=True, env=variables, capture_output=True, check=True)
    ids = [
        [i["item_id"] for i in r["items"]] for r in (json.loads(done.stdout), shown.value.json())
    ]
    assert ids[0] == ids[1] != []
    assert Shelf(**tomllib.loads(toml)["shelves"]["my-shelf"]) == Shelf(
        filter=f'(price < 10 and genres has "fantasy") and ({condition})',
        max_per={"authors": 2},
        novelty=1,
    )


def test_health_shows_the_model_the_traffic_and_the_experiment(page, visit, demo):
    visit("view=health")
    status = demo.http.get("/v1/models").json()
    expect(page.locator(".tiles")).to_contain_text(f"{status['data']['users']:,}")
    expect(page.get_by_role("row", name=status["active"])).to_contain_text("Active")
    expect(page.get_by_role("img", name="lists served by day").locator("i")).to_have_count(30)
    expect(page.get_by_role("row", name="adventurous")).to_be_visible()


@pytest.mark.parametrize("fragment", ["user=reader-1", "item=1", "view=workbench", "view=health"])
def test_each_view_fits_a_phone(page, visit, fragment):
    visit(fragment)
    expect(page.locator("main h2").first).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    for width in (320, 390, 700):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_rolling_back(page, visit, demo):
    models, older = demo.folder / "data" / "demo" / "models", "20200101T000000Z"
    shutil.copytree(models / demo.http.get("/v1/models").json()["active"], models / older)
    visit("view=health")
    page.get_by_role("row", name=older).get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("row", name=older)).to_contain_text("Active, pinned")
    assert demo.http.get("/v1/models").json()["active"] == older
    page.get_by_role("button", name="Unpin").click()
    expect(page.get_by_text("Active, pinned")).to_have_count(0)


def test_a_server_that_is_empty_then_trained_then_stopped(page, tmp_path):
    with Server(tmp_path) as server:
        page.goto(f"{server.url}/console#key={API_KEY}")
        expect(page.get_by_text("Nothing to recommend yet")).to_be_visible()
        page.get_by_role("link", name="Health").click()
        expect(page.get_by_text("No model is trained yet")).to_be_visible()
        expect(page.get_by_text("There are no events yet")).to_be_visible()

        server.http.post("/v1/events", json={"user_id": "u", "item_id": "1"}).raise_for_status()
        page.get_by_role("button", name="Train now").click()
        expect(page.get_by_role("row", name="Active")).to_be_visible(timeout=600_000)

    page.get_by_role("link", name="Workbench").click()
    expect(page.get_by_role("alert")).to_contain_text("Cannot reach Handsell")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
