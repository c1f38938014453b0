"""What a user does in the console, and what an audit makes of it."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


def sign_in(page, service, token=None):
    page.goto(service.url)
    page.get_by_label("Token").fill(token or service.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Wall")).to_be_visible()


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def follow(page, name):
    press(page, name, "link")


def fill(page, **values):
    for label, value in values.items():
        page.get_by_label(label.replace("_", " "), exact=True).fill(value)


def audit(page):
    """At a desktop's width in the dark, and at a phone's in the light."""
    for scheme, width in (("light", 375), ("dark", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        violations = Axe().run(page).response["violations"]
        assert [
            (page.url, v["id"], v["nodes"][0]["html"])
            for v in violations
            if v["impact"] in ("serious", "critical")
        ] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
