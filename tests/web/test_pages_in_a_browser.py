"""Every page in Chromium, on a season in which every name and reason holds markup."""

from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from gauntlet.web.links import link
from tests.web.season import MARKUP, ODD
from tests.web.serving import sign_in

# The picture of runs has a column for each day, so it alone may scroll sideways, within its own region.
LOOK = """() => ({
    planted: document.querySelectorAll('img:not(.brand img), body script, [onerror]').length,
    unlabelled: [...document.querySelectorAll('input:not([type=hidden]), select, textarea')]
        .filter(field => !field.labels.length).length,
    too_wide: [document.documentElement, ...document.querySelectorAll('.scroll:not(:has(.runs)), nav, pre')]
        .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.ariaLabel ?? each.tagName),
    links: [...document.querySelectorAll('a[href^="/"]')].map(each => each.getAttribute('href')),
    pictures: document.querySelectorAll('.scroll .runs').length,
    text: document.body.textContent,
})"""


def test_markup_stays_text_and_every_link_survives_odd_ids_on_a_narrow_screen(page, site):
    sign_in(page, site, site.token("operator"))
    page.set_viewport_size({"width": 380, "height": 800})
    waiting, seen, with_markup = ["/", link("/agent", id=ODD)], set(), 0
    while waiting:
        address = waiting.pop()
        path, query = urlsplit(address).path, parse_qs(urlsplit(address).query)
        subject = (query.get("challenge_id") or query.get("id") or [ODD])[0]
        if path in seen or subject != ODD or path.endswith((".json", ".csv")):
            continue
        seen.add(path)
        assert page.goto(site.url + address).status == 200, address
        look = page.evaluate(LOOK)
        assert (look["planted"], look["unlabelled"], look["too_wide"]) == (0, 0, []), address
        with_markup += MARKUP in look["text"]
        assert look["pictures"] or path != "/runs"
        waiting += reversed(look["links"])
    assert {"/signal", "/challenge/history", "/queues/held", "/act/confirm-flag", "/act/dismiss-alert"} <= seen
    assert {"/attempt", "/agent/summary", "/audit-log", "/runs"} <= seen
    assert with_markup > 20


def test_the_sign_in_link_leaves_the_token_in_no_address(page, site):
    asked = []
    page.on("request", lambda request: asked.append(request.url.partition("#")[0]))
    sign_in(page, site, site.token("operator"))
    assert page.url == f"{site.url}/"
    visited = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert not any(site.token("operator") in url for url in [*asked, *(each["url"] for each in visited)])
    assert all(url.startswith(site.url) for url in asked), "every asset is our own"


def test_whoever_is_paged_signs_in_and_lands_on_the_highlighted_signal_by_keyboard_alone(page, site):
    page.goto(site.url + link("/challenge", id=ODD, signal="exploits"))
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(site.token("viewer"))
    page.keyboard.press("Enter")
    highlighted = page.locator(".tile[aria-current]")
    expect(highlighted).to_contain_text("Exploits")
    expect(highlighted).to_contain_text("Red")  # the zone is a word, not only a colour
    expect(page.get_by_role("link", name="Diagnose")).to_have_count(0)
    for _ in range(30):
        page.keyboard.press("Tab")
        if highlighted.evaluate("tile => tile === document.activeElement"):
            break
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Exploits")
    page.goto(site.url)
    page.keyboard.press("/")
    page.keyboard.type("leak\n")
    expect(page.locator("#challenges tbody tr")).to_have_count(1)


def test_the_public_role_lands_on_the_leaderboard_and_can_sign_out(page, site):
    sign_in(page, site, site.token("public"))
    expect(page.get_by_role("heading", level=1)).to_have_text("Leaderboard")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert page.goto(f"{site.url}/leaderboard").status == 401
