"""Real channels on a real log, at a site whose alerts and time a test makes up."""

from pydantic import TypeAdapter

from plumewatch.clock import SimulatedClock
from plumewatch.delivery.settings import ChannelSettings
from plumewatch.hub.channels import Channels
from plumewatch.hub.faults.registry import Faults
from plumewatch.store.database import open_database
from plumewatch.store.event_log import EventLog
from plumewatch.store.journal import Journal
from tests.support.network import eventually

JPEG = b"\xff\xd8 a picture \xff\xd9"
ALERT = {
    "camera_id": "yard",
    "camera_name": "Yard",
    "label": "fire",
    "state": "open",
    "score": 0.9,
    "drill": False,
    "sirens": True,
    "muted": False,
    "announced": True,
    "reminders": 0,
    "resolution": None,
    "opened_at": "2026-03-01T10:00:00Z",
}


def camera_faults(count):
    return [{"camera_id": f"c{n}", "camera_name": "A", "message": "lost"} for n in range(count)]


def received(receiver):
    """The type and the alert of each event that a webhook's receiver has taken."""
    return [(event["type"], event["data"].get("id")) for event in receiver.events()]


class Site:
    """Its channels send only in `run`, unless a test starts their threads."""

    def __init__(self, folder, clock=None):
        self.clock = clock or SimulatedClock()
        self._engine, self.alerts = open_database(f"sqlite:///{folder}/hub.db"), {}
        self.cameras = [{"id": "yard", "name": "Yard", "state": "online", "muted": None}]
        self.open()

    def open(self):
        """Build the parts from the database, as a start of the service does."""
        self.journal = Journal(self._engine, clock=self.clock)
        self.faults, self.event_log = Faults(self.journal, lambda _: None), EventLog(self.journal)
        self.channels = Channels(self.journal, self.event_log, self.faults, self, lambda _: True)

    def restart(self):
        self.channels.stop()
        with self.journal.write(urgent=True) as tx:
            self.channels.tick(tx)
        self.open()

    def run(self, duration_s=0):
        """Send what is due now, and at each second of the time that then passes."""
        self.channels.step()
        for _ in range(duration_s):
            self.clock.advance(1)
            self.channels.step()

    def run_until(self, check, *timeout_s):
        """Let time pass until something outside, such as a broker, has caught up."""
        return eventually(lambda: self.run(1) or check(), *timeout_s, pause_s=0.02)

    def close(self):
        self.channels.stop()
        self._engine.dispose()

    def add(self, kind, **settings):
        settings = TypeAdapter(ChannelSettings).validate_python(
            {"kind": kind, "name": "Gate", **settings}
        )
        return self.channels.add(settings, "test").id

    def alert(self, alert_id, kind="alert.opened", **fields):
        self.alerts[alert_id] = ALERT | {"id": alert_id} | fields
        self.record(kind, self.alerts[alert_id])

    def resolve(self, alert_id):
        self.alert(alert_id, "alert.resolved", state="resolved", resolution="operator")

    def record(self, kind, *subjects):
        with self.journal.write(urgent=True) as tx:
            for data in subjects:
                tx.record(kind, "subject", data)

    def channel_faults(self):
        with self.journal.write(urgent=True) as tx:
            self.channels.tick(tx)
        return [fault.message for fault in self.faults.of_service()]

    def camera_summaries(self):
        return self.cameras

    def standing_alerts(self):
        return [alert for alert in self.alerts.copy().values() if alert["state"] != "resolved"]

    def snapshot_jpeg(self, _):
        return JPEG

    def link(self, alert_id):
        return f"http://127.0.0.1/#/alerts/{alert_id}"
