"""The console in a real Chromium, against the real service and RTSP server."""

import csv
import re
import signal
import zipfile

from playwright.sync_api import expect

from tests.e2e.console.steps import audit, fill, follow, press, sign_in
from tests.support.mediamtx import PASSWORDS
from tests.support.network import eventually
from tests.support.service import Service, run

MARKUP = "<img src=x onerror=alert(1)>"
# Counts the looping sounds that play, and keeps the notifications' titles.
SPIES = """
  const { start, stop } = AudioBufferSourceNode.prototype;
  Object.assign(window, { loops: 0, notified: [] });
  AudioBufferSourceNode.prototype.start = function () { loops += this.loop; start.call(this); };
  AudioBufferSourceNode.prototype.stop = function () { loops -= this.loop; stop.call(this); };
  window.Notification = class {
    static permission = "granted";
    constructor(title) { notified.push(title); }
    close() {}
  };
"""


def test_from_signing_in_to_a_restart(page, tmp_path, publish, media):
    stream, service = publish(media / "burning.mp4", "locked"), Service(tmp_path)
    service.keeps_port, banner = True, page.locator(".urgent")
    page.add_init_script(SPIES)
    with service:
        page.goto(service.url)
        fill(page, Token="wrong")
        press(page, "Sign in")
        expect(page.get_by_text("This token is wrong")).to_be_visible()
        audit(page)
        sign_in(page, service)
        (cookie,) = page.context.cookies()
        assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")

        follow(page, "Add a camera")
        fill(page, Name=MARKUP, URL=stream.url, Username="guard", Password="wrong")
        press(page, "Test")
        expect(page.get_by_text("refused the username or password")).to_be_visible()
        fill(page, Password=PASSWORDS["guard"])
        press(page, "Test")
        expect(page.get_by_alt_text("The test's picture")).to_have_js_property("naturalWidth", 640)
        audit(page)
        press(page, "Add the camera")

        expect(banner).to_contain_text(f"FIRE at {MARKUP}")
        assert f"FIRE at {MARKUP}" in page.title()
        assert (page.evaluate("loops"), MARKUP in page.evaluate("notified[0]")) == (1, True)
        follow(page, "Wall")
        expect(page.locator(".tile.alarm .box.fire").first).to_be_visible()
        audit(page)
        follow(page, "Show")
        expect(page.get_by_alt_text("The snapshot")).to_have_js_property("naturalWidth", 640)
        expect(page.get_by_role("img", name="The scores over time")).to_be_visible()
        expect(page.locator("video")).to_have_js_property("videoWidth", 640)
        audit(page)
        press(page, "Acknowledge")
        expect(banner).to_be_empty()
        assert page.evaluate("loops") == 0
        (alert,) = service.get("alerts")["items"]
        assert (alert["state"], alert["acknowledged_by"]) == ("acknowledged", "owner")
        with page.expect_download() as download:
            press(page, "Download the evidence")
        names = {name.split("/")[1] for name in zipfile.ZipFile(download.value.path()).namelist()}
        assert names >= {"alert.json", "timeline.csv", "scores.csv", "opening.jpg", "opening.mp4"}

        follow(page, "The camera now")
        follow(page, "Settings and zones")
        press(page, "Ignore a zone")
        surface = page.locator(".surface")
        size = surface.bounding_box()
        for x, y in ((0.3, 0.01), (0.99, 0.01), (0.99, 0.8), (0.3, 0.8)):
            surface.click(position={"x": x * size["width"], "y": y * size["height"]})
        press(page, "Finish the zone")
        page.get_by_label("Zone 1, corner 1").press("Shift+ArrowLeft")
        audit(page)
        press(page, "Save the zones")
        expect(page.get_by_text("The zones are saved")).to_be_visible()
        (zone,) = service.get(f"cameras/{alert['camera_id']}")["exclude"]
        rounded = [[round(share, 2) for share in point] for point in zone]
        assert rounded == [[0.2, 0], [1, 0], [1, 0.8], [0.3, 0.8]]
        # Without the zone it would alert again within seconds.
        with service.events() as events:
            service.patch(f"alerts/{alert['id']}", state="resolved")
            events.listen(12)
        assert len(service.get("alerts")["items"]) == 1

        follow(page, "Wall")
        expect(page.locator(".tile img")).to_be_visible()
        stream.frozen = True
        expect(page.locator(".tile.fault")).to_contain_text("Not live")
        expect(page).to_have_title("1 fault · Plumewatch")
        stream.frozen = False
        service.patch(f"cameras/{alert['camera_id']}", exclude=[], name="=1+1", paused=True)

    expect(banner).to_contain_text("No connection")
    assert (page.evaluate("loops"), "NO CONNECTION" in page.title()) == (1, True)
    audit(page)
    page.context.set_offline(True)
    with service, service.events() as events:
        service.patch(f"cameras/{alert['camera_id']}", paused=False)
        events.next("alert.opened")
        expect(banner).to_contain_text("No connection")
        page.context.set_offline(False)
        expect(banner).to_contain_text("FIRE at =1+1")
        expect(banner).not_to_contain_text("No connection")
        press(page, "Silence")
        assert page.evaluate("loops") == 0

        follow(page, "History")
        expect(page.locator("tbody tr")).to_have_count(2)
        audit(page)
        with page.expect_download() as download:
            follow(page, "Export CSV")
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            assert [row["camera_name"] for row in csv.DictReader(file)] == ["'=1+1", MARKUP]
        page.get_by_label("Verdict").select_option("False alarm")
        expect(page.get_by_text("No alert matches")).to_be_visible()


def test_a_link_signs_in_once_and_blocked_sound_and_a_hung_service_are_told(page, service):
    link = run("sign-in", "--url", service.url, "--data-dir", service.data_dir).stdout.strip()
    # Playwright's own look-ups count as a user's gesture, so a script of the page's does this one.
    page.add_init_script("""new MutationObserver(() => {
      if (document.body?.innerText.includes("blocks the alarm sound")) console.log("blocked");
    }).observe(document, { childList: true, subtree: true })""")
    with page.expect_console_message(lambda said: said.text == "blocked"):
        page.goto(link)
    page.get_by_role("heading", name="Wall").click()
    expect(page.get_by_text("blocks the alarm sound")).to_be_hidden()
    assert "code" not in page.url

    service.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator(".urgent")).to_contain_text("No connection")
    finally:
        service.process.send_signal(signal.SIGCONT)
    expect(page.locator(".urgent")).to_be_empty()

    follow(page, "System")
    audit(page)
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto(link)
    expect(page.get_by_text("This link has been used")).to_be_visible()


def test_a_double_click_dismisses_nothing_and_a_verdict_can_be_undone(page, service):
    page.set_viewport_size({"width": 375, "height": 800})
    sign_in(page, service)
    camera = service.add("file://burning.mp4")
    follow(page, "Show")
    press(page, "Acknowledge")
    expect(page.get_by_role("button", name="Acknowledge")).to_be_hidden()
    page.get_by_role("button", name="False alarm").dispatch_event("click")
    page.wait_for_timeout(1100)
    (alert,) = service.get("alerts", camera_id=camera)["items"]
    assert (alert["state"], alert["verdict"]) == ("acknowledged", None)
    press(page, "Harmless")
    expect(page.get_by_text("stays quiet until")).to_be_visible()
    press(page, "Undo")
    expect(page.locator(".urgent")).to_contain_text("FIRE at camera")
    expect(page.locator(".timeline")).to_contain_text(
        re.compile("Acknowledged, by owner.*Harmless.*Verdict withdrawn.*Opened again, by owner")
    )
    service.http.delete(f"/api/v1/cameras/{camera}")
    expect(page.get_by_text("The fire may still burn")).to_be_visible()
    audit(page)
    press(page, "Delete the alert")
    expect(page.get_by_role("heading", name="History")).to_be_visible()
    assert service.get("alerts", camera_id=camera)["items"] == []


def test_an_alarm_that_came_and_went_while_the_page_was_away_leaves_a_notice(
    page, tmp_path, publish, media
):
    stream, service = publish(media / "burning.mp4"), Service(tmp_path, "--resolve-after-s", 3)
    service.keeps_port = True
    with service:
        sign_in(page, service)
    page.context.set_offline(True)
    with service, service.events() as events:
        service.add(stream.url, "Yard")
        events.next("alert.opened")
        stream.clip = media / "calm.mp4"
        events.next("alert.resolved")
        expect(page.locator(".urgent")).to_contain_text("No connection")
        page.context.set_offline(False)
        expect(page.locator(".notices")).to_contain_text("FIRE at Yard ended")
        expect(page.locator(".urgent")).to_be_empty()


def test_a_viewer_only_looks_and_hears_of_being_revoked(page, service):
    made = service.http.post("/api/v1/tokens", json={"name": "desk", "role": "viewer"}).json()
    sign_in(page, service, made["token"])
    camera = service.add("file://burning.mp4")
    follow(page, "Show")
    expect(page.get_by_text("Only an operator can acknowledge")).to_be_visible()
    expect(page.get_by_role("link", name="Set-up")).to_have_count(0)
    service.http.delete(f"/api/v1/cameras/{camera}")
    service.http.delete(f"/api/v1/tokens/{made['id']}")
    expect(page.locator(".urgent")).to_contain_text("You were signed out")


def test_the_wall_fetches_what_is_in_view_and_only_an_opened_camera_is_watched(page, service):
    ids = [service.add("file://gate-road.mp4", f"Road {n}", paused=n % 50 > 0) for n in range(100)]
    # These sort between the two, and push the second out of view.
    service.patch(f"cameras/{ids[50]}", name="Zulu")
    for camera in ids[1:50]:
        service.patch(f"cameras/{camera}", paused=False, url="rtsp://127.0.0.1:1/none")
    first, last = ids[0], ids[50]
    fetched = []
    page.on("request", lambda asked: fetched.extend(re.findall(r"(\w+)/snapshot", asked.url)))
    eventually(lambda: [c["state"] for c in service.get("cameras")["items"]].count("fault") == 49)
    sign_in(page, service)
    expect(page.locator(".tile")).to_have_count(100)
    expect(page.locator(".tile").first).to_contain_text("Unreachable")
    page.wait_for_timeout(3000)
    assert 0 < len(set(fetched)) < 30
    assert not {first, last} & set(fetched)

    page.get_by_label("Find a camera").fill("zulu")
    expect(page.locator(".tile img")).to_be_visible()
    page.wait_for_timeout(4000)
    assert service.camera_stats(last)["mode"] == "patrol"
    page.locator(".tile").click()
    expect(page.get_by_text("in watch")).to_be_visible()
    audit(page)
    follow(page, "Wall")
    eventually(lambda: service.camera_stats(last)["mode"] == "patrol")
