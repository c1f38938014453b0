"""Setting a site up in the console."""

from playwright.sync_api import expect

from tests.e2e.console.steps import audit, fill, follow, press, sign_in
from tests.support.mail import mailbox
from tests.support.network import eventually, free_port
from tests.support.web import Web


def test_a_template_a_schedule_a_snooze_and_a_token(page, service):
    sign_in(page, service)
    audit(page)
    follow(page, "Add a camera")
    page.get_by_label("Make").select_option("Hikvision")
    host = f"127.0.0.1:{free_port()}"
    fill(page, Name="Bay", Address=f"http://{host}/doc/page", Channel="3")
    fill(page, Username="admin", Password="hush")
    press(page, "Add the camera")
    expect(page.get_by_text("Check its power")).to_be_visible()
    follow(page, "Settings and zones")
    page.get_by_label("Sensitivity").select_option("high")
    press(page, "Save the detection")
    page.get_by_label("Armed only at set hours").check()
    page.get_by_label("Sun").uncheck()
    page.get_by_label("The site's time zone").select_option("Europe/Berlin")
    press(page, "Save the schedule")
    press(page, "Snooze")
    fill(page, Name="Loading bay")
    press(page, "Save the connection")
    expect(page.get_by_role("heading", name="Loading bay")).to_be_visible()
    audit(page)
    (camera,) = service.get("cameras")["items"]
    assert camera["url"] == f"rtsp://{host}/Streaming/Channels/301"
    assert [camera[k] for k in ("sensitivity", "muted", "has_password")] == ["high", "snooze", True]
    days = ["mon", "tue", "wed", "thu", "fri", "sat"]
    armed = [{"days": days, "start": "18:00", "end": "06:00"}]
    assert camera["schedule"] == {"time_zone": "Europe/Berlin", "armed": armed}
    follow(page, "Wall")
    expect(page.locator(".tile")).to_contain_text("Snoozed for 60 min")

    follow(page, "Set-up")
    follow(page, "Tokens")
    fill(page, Name="Night guard")
    press(page, "Make the token")
    token = page.get_by_label("The token for Night guard").input_value()
    headers = {"Authorization": f"Bearer {token}"}
    assert service.http.get("/api/v1/session", headers=headers).json()["role"] == "operator"
    audit(page)
    press(page, "Revoke")
    expect(page.locator("tbody tr")).to_have_count(0)
    assert service.http.get("/api/v1/session", headers=headers).status_code == 401


def test_a_spreadsheet_a_mail_channel_and_a_drill(page, service, tmp_path):
    (tmp_path / "site.csv").write_text("Name;URL\nRoad;file://gate-road.mp4\nShed;ftp://shed\n")
    sign_in(page, service)
    follow(page, "Import a spreadsheet")
    page.get_by_label("The file").set_input_files(tmp_path / "site.csv")
    expect(page.locator("tbody tr").first).to_contain_text("3ShedRefusedThe URL must start with")
    audit(page)

    with mailbox(password="p@ss +&%41") as (port, mails), Web() as phone:
        follow(page, "Set-up")
        follow(page, "Channels")
        follow(page, "Add a channel")
        fill(page, Name="Guard", To="guard+fire@example.org", From="plumewatch@example.org")
        fill(page, Mail_server=f"127.0.0.1:{port}", Username="me", Password="p@ss +&%41")
        page.get_by_label("Encryption").select_option("insecure")
        audit(page)
        press(page, "Add the channel")
        press(page, "Send a test")
        expect(page.get_by_text("The test was delivered")).to_be_visible()
        assert mails[0]["To"] == "guard+fire@example.org"
        audit(page)
        follow(page, "Change")
        page.get_by_label("It grows").uncheck()
        press(page, "Save the channel")
        follow(page, "Add a channel")
        page.get_by_label("Kind").select_option("ntfy")
        fill(page, Name="Phone", Server=phone.url, Topic="fires")
        press(page, "Add the channel")
        expect(page.get_by_role("heading", name="Phone")).to_be_visible()

        follow(page, "Wall")
        expect(page.locator(".tile")).to_contain_text("Online")
        page.locator(".tile").click()
        press(page, "Start a drill")
        expect(page.locator(".urgent .drill")).to_contain_text("DRILL: FIRE at Road")
        follow(page, "Show")
        audit(page)
        press(page, "End the drill")
        expect(page.locator(".urgent")).to_be_empty()
        eventually(lambda: "is over" in mails[-1]["Subject"])
        eventually(lambda: any("DRILL" in f"{call.path}{call.body}" for call in phone.calls))
    assert all(mail["Subject"].startswith("DRILL: ") for mail in mails[1:])
    assert [mail["X-Priority"] for mail in mails] == [None] * 3
