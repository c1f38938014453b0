"""What a channel's card shows of a refused alarm, and of a siren that was left on."""

from playwright.sync_api import expect

from tests.e2e.console.steps import audit, follow, press, sign_in
from tests.support.network import eventually
from tests.support.web import Web


def test_a_refusal_is_named_and_sent_again_if_true_and_a_lost_siren_is_given_up(page, service):
    refused = (b"alert.opened", b"alert.resolved")
    with Web(lambda _, body: 400 if any(kind in body for kind in refused) else 200) as hook:
        with Web() as relay, service.events() as events:
            channel = f"channels/{service.channel('webhook', url=hook.url)['id']}"
            siren = service.channel("relay", on_url=f"{relay.url}/on", off_url=f"{relay.url}/off")
            camera = service.add("file://burning.mp4", "Yard")
            alert = events.next("alert.opened", camera_id=camera)["data"]["id"]
            eventually(lambda: hook.calls and any(call.path == "/on" for call in relay.calls))
        service.http.delete(f"/api/v1/channels/{siren['id']}")
        service.patch(f"alerts/{alert}", verdict="harmless")
        eventually(lambda: "alert.resolved" in [p["event"] for p in service.get(channel)["parked"]])
        eventually(lambda: sum(b"alert.resolved" in call.body for call in hook.calls) >= 3)
        sign_in(page, service)
        follow(page, "Set-up")
        follow(page, "Channels")
        refusal, end = (
            page.get_by_role("group", name=name).filter(has=page.locator(f'[href$="{alert}"]'))
            for name in ("alarm at Yard", "end of the alert at Yard")
        )
        expect(refusal).to_contain_text("status 400")
        expect(refusal.get_by_role("link")).to_have_attribute("href", f"#/alerts/{alert}")
        expect(page.get_by_text("May still sound")).to_be_visible()
        audit(page)

        hook.answer = lambda *_: 200
        press(refusal, "Send it again")
        expect(refusal).to_contain_text("would mislead the receiver")
        press(end, "Send it again")
        expect(end).to_have_count(0)
        told = [event["type"] for event in hook.events() if event["data"].get("id") == alert]
        assert told == ["alert.resolved"]
        press(page, "Stop trying")
        expect(page.get_by_text("May still sound")).to_have_count(0)
