"""An admin teaches a camera from a false alarm, and checks what it then holds back."""

from playwright.sync_api import expect

from tests.e2e.console.steps import audit, follow, press, sign_in
from tests.support.network import eventually
from tests.support.service import Service
from tests.support.verifiers import ACCEPTS, write_verifier

NAME = "<b>Yard</b> & co"


def expect_a_crop(page):
    expect(page.get_by_alt_text("What was taken for fire").first).to_have_js_property(
        "naturalHeight", 256
    )


def test_a_false_alarm_is_learnt_held_back_and_unlearnt(page, tmp_path, media):
    options = ["--verifier", write_verifier(tmp_path, ACCEPTS), "--dismiss-for-s", 0]
    with Service(tmp_path, "--media-dir", media, *options) as service, service.events() as events:
        camera = service.add("file://burning.mp4", NAME, labels=["fire"])
        alert = events.next("alert.opened")["data"]["id"]
        service.patch(f"cameras/{camera}", paused=True)
        sign_in(page, service)
        page.goto(f"{service.url}/#/alerts/{alert}")
        expect(page.get_by_text("Yes, the verifier agrees")).to_be_visible()
        press(page, "False alarm")
        expect(page.get_by_role("heading", name="Teach the camera")).to_be_visible()
        expect_a_crop(page)
        audit(page)

        follow(page, "Wall")
        expect(page.get_by_text("to decide on")).to_be_visible()
        audit(page)
        follow(page, "Review")
        for left in range(len(service.get("look-alikes")["items"]), 0, -1):
            expect(page.get_by_role("button", name="Learn", exact=True)).to_have_count(left)
            press(page, "Learn")
        page.get_by_label("State").select_option("Learnt")
        expect(page.get_by_text("Learnt by owner").first).to_be_visible()
        audit(page)

        service.patch(f"cameras/{camera}", paused=False)
        eventually(lambda: service.get("held-back")["items"])
        service.patch(f"cameras/{camera}", paused=True)
        follow(page, "Held back")
        expect(page.get_by_role("heading", name=NAME).first).to_be_visible()
        expect(page.get_by_text("A learnt look-alike").first).to_be_visible()
        expect_a_crop(page)
        audit(page)

        learnt = service.get("stats")["look_alikes_learnt"]
        follow(page, "Look-alikes")
        expect(page.get_by_role("button", name="Unlearn")).to_have_count(learnt)
        press(page, "Unlearn")
        expect(page.get_by_role("button", name="Unlearn")).to_have_count(learnt - 1)
