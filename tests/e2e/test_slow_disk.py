"""A disk that is slow or hangs holds up no alarm."""

import subprocess
import time
from datetime import UTC, datetime

import httpx
import pytest
from sqlalchemy import event

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.worker.messages import AlertReport, HealthReport
from tests.support.disk import Shim
from tests.support.network import eventually, free_port
from tests.support.service import PLUMEWATCH, Service, environment
from tests.support.web import Web
from tests.unit.hub.played import Site, fire

pytestmark = pytest.mark.needs("cc")
VIEWER = {"name": "guard", "role": "viewer"}


@pytest.mark.alone
def test_an_alarm_waits_a_second_at_most_for_a_slow_disk_and_40_faults(tmp_path):
    with Site(tmp_path) as site:
        burning, *failing = (site.add(f"camera{number}") for number in range(41))
        faults = [
            HealthReport(c, site.lease(c), Fault(Reason.UNREACHABLE, "gone")) for c in failing
        ]
        alarm = AlertReport(burning, site.lease(burning), fire(), None, 0, 0)
        event.listen(site.hub.journal._committer.engine, "commit", lambda _: time.sleep(0.5))
        site.hub.writer.start()
        for fault in faults:
            site.queue.put(fault)
            time.sleep(0.005)
        began_at = time.monotonic()
        site.queue.put(alarm)
        eventually(lambda: site.events("alert.opened"))
        # The promise, and half as much again for a busy machine.
        assert time.monotonic() - began_at < 1.5
        eventually(lambda: any("seq" in alarm for alarm in site.events("alert.opened")))
        eventually(lambda: sum("seq" in fault for fault in site.events("camera.fault")) == 40)
        site.hub.writer.stop()


def test_on_a_hung_disk_alarms_go_out_with_their_picture_and_are_stored_later(
    tmp_path, publish, media
):
    shim, stream = Shim(tmp_path), publish(media / "calm.mp4")
    with Service(tmp_path, **shim.variables) as service, Web() as receiver:
        service.channel("webhook", url=receiver.url, events=["alert.opened"])
        service.await_state(service.add(stream.url), "online")
        with shim.hung(), service.events() as events:
            stream.clip = media / "burning.mp4"
            (alarm,) = eventually(receiver.events)
            waited = datetime.now(UTC) - datetime.fromisoformat(alarm["time"])
            assert (alarm["stored"], waited.total_seconds() < 5) == (False, True)
            path = f"/api/v1/alerts/{alarm['data']['id']}"
            assert service.http.get(f"{path}/snapshot.jpg").content.startswith(b"\xff\xd8")
            assert service.http.patch(path, json={"state": "acknowledged"}).status_code == 202
            events.next("service.fault", reason="store")
            assert "does not answer" in service.http.get("/readyz").text
            assert service.http.post("/api/v1/tokens", json=VIEWER).status_code == 503
        eventually(lambda: service.http.get("/readyz").is_success)
        eventually(lambda: [a["state"] for a in service.get("alerts")["items"]] == ["acknowledged"])
        assert (len(receiver.events()), service.get("tokens")["items"]) == (1, [])
        with shim.hung():
            began_at = time.monotonic()
            service.process.terminate()
            service.process.wait(30)
            # The promise, and half as much again for a busy machine.
            assert time.monotonic() - began_at < 7.5


def test_a_hub_whose_folder_hangs_yields_to_a_standby_whose_folder_does_not(
    tmp_path, media, postgres
):
    shim, url, port = Shim(tmp_path), postgres.new_database(), free_port()
    first = Service(tmp_path, "--media-dir", media, PLUMEWATCH_DATABASE_URL=url, **shim.variables)
    command = [*PLUMEWATCH, "serve", "--media-dir", media, "--data-dir", first.data_dir]

    def is_in_charge():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with first:
        first.add("file://calm.mp4")
        variables = environment(PLUMEWATCH_DATABASE_URL=url, PLUMEWATCH_PORT=str(port))
        with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as standby:
            try:
                with shim.hung():
                    eventually(is_in_charge)
                assert "gives way to its standby" in first.log()
            finally:
                standby.terminate()
