"""What a channel's card shows of a refused alarm, and of a siren that was left on."""

from playwright.sync_api import expect

from tests.e2e.console.steps import audit, follow, press, sign_in
from tests.support.network import eventually
from tests.support.web import Web


def test_a_refused_alarm_is_named_and_sent_again_and_a_lost_siren_is_given_up(page, service):
    with Web(lambda _, body: 400 if b"alert.opened" in body else 200) as hook:
        with Web() as relay, service.events() as events:
            service.channel("webhook", url=hook.url)
            siren = service.channel("relay", on_url=f"{relay.url}/on", off_url=f"{relay.url}/off")
            camera = service.add("file://burning.mp4", "Yard")
            alert = events.next("alert.opened", camera_id=camera)["data"]["id"]
            eventually(lambda: hook.calls and any(call.path == "/on" for call in relay.calls))
        service.http.delete(f"/api/v1/channels/{siren['id']}")
        service.patch(f"alerts/{alert}", verdict="harmless")
        sign_in(page, service)
        follow(page, "Set-up")
        follow(page, "Channels")
        refusal = page.get_by_role("group", name="alarm at Yard")
        expect(refusal).to_contain_text("status 400")
        expect(refusal.get_by_role("link")).to_have_attribute("href", f"#/alerts/{alert}")
        expect(page.get_by_text("May still sound")).to_be_visible()
        audit(page)

        hook.answer = lambda *_: 200
        press(page, "Send it again")
        expect(refusal).to_have_count(0)
        assert hook.events()[-1]["type"] == "alert.opened"
        press(page, "Stop trying")
        expect(page.get_by_text("May still sound")).to_have_count(0)
