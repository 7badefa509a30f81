"""handsell.js on pages of another origin: the example shop, and pages made here."""

import os
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.running import eventually, free_port
from tests.web.processes import background, serving, wait_for

EXAMPLE = Path(__file__).parents[2] / "docs" / "example-shop"
HOSTILE = "<img src=x onerror=alert(1)></span><script>alert(2)</script>"


@pytest.fixture(scope="module")
def example_shop(demo, browser):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--app-dir", EXAMPLE, "shop:app", f"--port={port}"]
    with background(command, env=os.environ | {"RECOMMENDER_URL": demo.url}) as printed:
        wait_for(url := f"http://127.0.0.1:{port}", printed)
        yield url


@pytest.fixture
def open_site(page, demo, tmp_path):
    """Opens a page with this body, where the client is `window.handsell`."""
    with serving(tmp_path) as url:

        def open_site(body, script=""):
            (tmp_path / "index.html").write_text(
                f"""<!doctype html><meta charset="utf-8">{body}<script type="module">
                import {{ connect }} from "{demo.url}/handsell.js";
                window.handsell = connect({{ key: "pk_demo" }}); {script}</script>""",
                encoding="utf-8",
            )
            page.goto(url)

        yield open_site


def guest(page):
    return page.evaluate("JSON.parse(Object.values(localStorage)[0] ?? 'null')")


def seen_by(demo, **visitor):
    reply = demo.http.get("/v1/recommendations", params={"shelf": "recent", **visitor})
    return [item["item_id"] for item in reply.json()["items"]]


def events_of(demo, user_id, kind):
    events = demo.http.get(f"/v1/users/{user_id}/events").json()["events"]
    return [event for event in events if event["type"] == kind and event.get("recommendation_id")]


def token_for(demo, user_id):
    return demo.http.post("/v1/tokens", json={"user_id": user_id}).json()


def test_the_example_shop_from_guest_to_order_to_logout(page, demo, example_shop):
    page.goto(example_shop)
    for_you, trending = page.locator("#for-you"), page.locator("#trending")
    expect(trending).to_have_attribute("state", "ready")
    served = trending.evaluate("shelf => shelf.list")
    item_id, first_guest = served["items"][0]["item_id"], guest(page)["session_id"]

    trending.get_by_role("button").first.click()
    expect(for_you).to_contain_text(f"Because you liked {served['items'][0]['fields']['title']}")
    assert seen_by(demo, session_id=first_guest) == [item_id]

    page.get_by_role("button", name="Buy", exact=True).click()
    expect(page.locator("#book")).to_be_hidden()
    for kind in ("impression", "click", "purchase"):
        credited = {
            (e["item_id"], e["recommendation_id"]) for e in events_of(demo, "reader-1", kind)
        }
        assert (item_id, served["recommendation_id"]) in credited
    assert guest(page) is None

    page.get_by_role("button", name="Sign out").click()
    expect(for_you).to_have_attribute("state", "ready")
    assert not for_you.evaluate("shelf => shelf.list.personalized")
    assert guest(page)["session_id"] != first_guest


def test_a_click_arrives_though_the_page_leaves_and_the_guest_is_kept(page, demo, open_site):
    open_site('<handsell-shelf shelf="popular" link="?book={item_id}"></handsell-shelf>')
    page.get_by_role("link").first.click()
    page.wait_for_url("**/?book=*")
    session_id = guest(page)["session_id"]
    assert eventually(lambda: seen_by(demo, session_id=session_id)) == [page.url.split("=")[1]]


def test_only_cards_on_screen_make_impressions_and_only_once(page, demo, open_site):
    open_site(
        '<handsell-shelf count="2"></handsell-shelf><div style="height: 300vh"></div>'
        '<handsell-shelf shelf="new" count="3"></handsell-shelf>',
        f"handsell.login(async () => ({token_for(demo, 'scroller')}))".replace("None", "null"),
    )
    top, bottom = page.locator("handsell-shelf").all()
    expect(bottom).to_have_attribute("state", "ready")
    assert len(eventually(lambda: events_of(demo, "scroller", "impression"))) == 2
    bottom.scroll_into_view_if_needed()
    eventually(lambda: len(events_of(demo, "scroller", "impression")) == 5)
    top.get_by_role("button").first.click()
    eventually(lambda: events_of(demo, "scroller", "click"))
    assert len(events_of(demo, "scroller", "impression")) == 5


def test_refused_tokens_are_replaced(page, demo, open_site):
    open_site("")
    page.evaluate("handsell.recommend()")
    page.evaluate("localStorage[Object.keys(localStorage)[0]] = JSON.stringify({token: 'stale'})")
    assert page.evaluate("handsell.recommend()")["items"]

    tokens = [{"token": "stale", "user_id": "reader-3"}, token_for(demo, "reader-3")]
    page.evaluate("tokens => handsell.login(async () => tokens.shift())", tokens)
    assert page.evaluate("handsell.recommend()")["personalized"]


def test_logout_reaches_every_tab(page, demo, open_site):
    open_site('<handsell-shelf shelf="recent"></handsell-shelf>')
    page.evaluate("token => handsell.login(async () => token)", token_for(demo, "reader-4"))
    expect(page.locator("handsell-shelf")).to_have_attribute("state", "ready")
    other = page.context.new_page()
    other.goto(page.url)
    other.evaluate("handsell.logout()")
    expect(page.locator("handsell-shelf")).to_have_attribute("state", "empty")


def test_a_failed_shelf_hides_or_shows_its_own_words(page, open_site):
    open_site(
        '<handsell-shelf heading="One" shelf="nonesuch"></handsell-shelf>'
        '<handsell-shelf filter="price <"><p slot="error">Sorry</p></handsell-shelf>'
    )
    expect(page.get_by_text("Sorry")).to_be_visible()
    expect(page.get_by_text("One")).to_be_hidden()
    refusal = "handsell.recommend({filter: 'price <'}).catch(e => [e.status, e.field, e.position])"
    assert page.evaluate(refusal) == [422, "filter", 7]


def test_hostile_fields_are_inert_with_no_policy_to_help(page, demo, open_site):
    addresses = ["javascript:alert(3)", " JAVA\tSCRIPT:alert(4)", "data:text/html,x", "/fine.png"]
    items = [
        {"item_id": f"hostile-{n}", "title": HOSTILE, "url": address, "image_url": address}
        for n, address in enumerate(addresses)
    ]
    demo.http.post("/v1/items", json={"items": items}).raise_for_status()
    try:
        open_site("<handsell-shelf></handsell-shelf>")
        shelf = page.locator("handsell-shelf")
        shelf.evaluate(
            "(shelf, only) => shelf.setAttribute('filter', only)", f'title == "{HOSTILE}"'
        )
        expect(page.locator("[part=title]")).to_have_text([HOSTILE] * 4)
        expect(page.locator("handsell-shelf [href]")).to_have_attribute(
            "href", f"{page.url}fine.png"
        )
        expect(
            page.locator("handsell-shelf :is(script, img:not([src$='/fine.png']))")
        ).to_have_count(0)
        for button in page.get_by_role("button").all():
            button.click()
    finally:
        for item in items:
            demo.http.delete(f"/v1/items/{item['item_id']}").raise_for_status()
