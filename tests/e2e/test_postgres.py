import signal
import subprocess

import httpx

from tests.support.network import eventually, free_port
from tests.support.service import PLUMEWATCH, Service, environment, run


def test_a_sqlite_site_goes_on_in_postgresql_as_it_was(tmp_path, media, postgres):
    url = postgres.new_database()
    command = ["copy-database", "--data-dir", tmp_path / "data", "--database-url", url]

    def contents(service):
        with service.events(since=0) as events:
            events.next("stats")
        cameras = [(c["id"], c["name"], c["exclude"]) for c in service.get("cameras")["items"]]
        alerts = [(a["id"], a["opened_at"]) for a in service.get("alerts")["items"]]
        return cameras, alerts, service.get("audit"), service.get("tokens"), events.stored()

    with Service(tmp_path, "--media-dir", media) as service, service.events() as events:
        zone = [[0, 0], [0.1, 0], [0, 0.1]]
        camera = service.add("file://burning.mp4", "Höfði \\ 'yard'", exclude=[zone])
        alert = events.next("alert.opened")["data"]["id"]
        service.http.post("/api/v1/tokens", json={"name": "guard", "role": "viewer"})
        service.patch(f"cameras/{camera}", paused=True)
        before = contents(service)
        assert "another Plumewatch is running" in run(*command).stderr
    assert "cameras 1, alerts 1" in run(*command).stdout
    assert "new, empty one" in run(*command).stderr
    assert "kept in PostgreSQL" in run("serve", "--port", 0, *command[1:3]).stderr

    with Service(tmp_path, "--media-dir", media, PLUMEWATCH_DATABASE_URL=url) as service:
        assert contents(service) == before
        assert service.http.get(f"/api/v1/alerts/{alert}/snapshot.jpg").status_code == 200
        assert service.http.get("/api/v1/alerts/%00").status_code == 404
        assert service.get("alerts", opened_from="2999-01-01T00:00:00Z")["items"] == []
        with service.events(since=before[-1][-1]["seq"]) as events:
            service.patch(f"alerts/{alert}", verdict="false")
            assert events.next("alert.resolved")["seq"] == before[-1][-1]["seq"] + 1
        done = run("dataset", "--out", tmp_path / "set", *command[1:])
        assert " from false alerts" in done.stdout, done.stderr
    assert "Traceback" not in service.log()


def test_a_frozen_hub_is_replaced_and_then_becomes_the_standby(tmp_path, media, postgres):
    url, port = postgres.new_database(), free_port()
    options = ["--media-dir", media, "--data-dir", tmp_path / "data"]

    def status(address, path):
        try:
            return httpx.get(f"{address}{path}", trust_env=False).status_code
        except httpx.TransportError:
            return None

    first = Service(tmp_path, *options, "--port", free_port(), PLUMEWATCH_DATABASE_URL=url)
    with first, first.events() as events:
        first.add("file://burning.mp4")
        opened = events.next("alert.opened")
        command, second = [*PLUMEWATCH, "serve", *map(str, options)], f"http://127.0.0.1:{port}"
        variables = environment(PLUMEWATCH_DATABASE_URL=url, PLUMEWATCH_PORT=str(port))
        with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as standby:
            try:
                eventually(lambda: status(second, "/healthz") == 200)
                assert status(second, "/") == 503
                first.process.send_signal(signal.SIGSTOP)
                eventually(lambda: status(second, "/") == 200, timeout_s=30)
                first.process.send_signal(signal.SIGCONT)
                eventually(lambda: status(first.url, "/") == 503)
                assert "Another hub has taken over" in first.log()
                alerts = httpx.get(
                    f"{second}/api/v1/alerts", headers=first.headers, trust_env=False
                )
                assert [alert["id"] for alert in alerts.json()["items"]] == [opened["data"]["id"]]
            finally:
                first.process.send_signal(signal.SIGCONT)
                standby.terminate()
        assert standby.returncode == 0
        eventually(lambda: status(first.url, "/") == 200, timeout_s=30)
