"""The kinds of fault, in lanes. A lane deals one fault at a time, and all lanes run at once."""

import contextlib
import math
import random
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.chaos.cable import TamperKind
from benchmarks.chaos.checks import ALARM_LIMIT_S
from benchmarks.chaos.ledger import Fault, Ledger, after_calm, outside_s
from benchmarks.chaos.pages import destroy_owed_page, newest_page_zeroed
from benchmarks.chaos.receivers import Receiver
from benchmarks.chaos.record import BLIND_SITE, Record
from benchmarks.chaos.site import Camera, Site
from benchmarks.chaos.witness import Witness
from plumewatch.store.folder import DATABASE_FILE
from tests.support.disk import Shim, filled
from tests.support.network import eventually
from tests.support.service import Service

Deal = Callable[[Fault, random.Random], None]

# Long enough to show a blind spell, or a channel's failure, that goes unreported.
_LONG_S = 26.0
_SHOWN_WITHIN_S = 12.0
# An attempt may take 8 s, and a channel that has failed for 10 s is a fault.
_CHANNEL_SHOWN_WITHIN_S = 8 + 10 + 5.0
_RELAY_TOLD_WITHIN_S = 30 + 5.0
_WORKER_BACK_WITHIN_S = 15.0
_YEAR_S = 365 * 86400
_CLOCK_SHIFTS_S = (_YEAR_S, -_YEAR_S, 3600, -3600, 20 * _YEAR_S, -40)
_STORE = ("store", "disk")


@dataclass
class Lane:
    part: str
    pause_s: tuple[float, float]
    """The least and the most before each fault."""
    kinds: dict[str, Deal]


@dataclass
class Storm:
    """Each fault returns once it is over, and has been marked as a hit if it took effect."""

    folder: Path
    service: Service
    shim: Shim
    site: Site
    witness: Witness
    record: Record
    ledger: Ledger
    stop: threading.Event
    # The service cannot start on a disk that hangs or refuses, so a restart takes the disk's turn.
    _disk: threading.Lock = field(default_factory=threading.Lock)
    _clock: threading.Lock = field(default_factory=threading.Lock)

    def lanes(self) -> list[Lane]:
        site, shim = self.site, self.shim
        service: dict[str, Deal] = {
            "service killed": partial(self._restart, signal.SIGKILL),
            "service stopped": partial(self._restart, signal.SIGTERM),
            "service frozen": self._freeze_service,
            "service killed on a hung disk": self._crash_on_hung_disk,
            "start with a wrong clock": self._start_with_wrong_clock,
            "start with a destroyed page": self._destroy_page,
            "worker killed": partial(self._lose_worker, signal.SIGKILL),
            "worker frozen": partial(self._lose_worker, signal.SIGSTOP),
            # These two are in this lane so that no restart can put them right.
            "entry failed": self._fail_entry,
            "relay rebooted": self._reboot_relay,
        }
        disk: dict[str, Deal] = {
            "slow fsync": partial(self._trouble_disk, partial(shim.slow, 0.5), ()),
            "slow disk": partial(self._trouble_disk, partial(shim.slow, 0.1, all_io=True), ()),
            "hung fsync": partial(self._trouble_disk, partial(shim.hung, all_io=False), _STORE),
            "hung disk": partial(self._trouble_disk, shim.hung, _STORE),
            "failed writes": partial(self._trouble_disk, shim.failing_writes, _STORE),
            "full disk": self._fill_disk,
            "newest page zeroed": self._zero_newest_page,
        }
        recorder: dict[str, Deal] = {
            "RTSP server killed": self._kill_rtsp,
            "RTSP server frozen": self._freeze_rtsp,
        }
        lanes = [
            Lane("service", (2, 30), service),
            Lane("disk", (2, 8), disk),
            Lane("clock", (4, 14), {"clock set": self._set_clock}),
            Lane("recorder", (30, 200), recorder),
            Lane(site.idle.name, (2, 8), {"idle relay dead": self._kill_idle_relay}),
        ]
        for camera in site.igniting:
            rates: dict[str, Deal] = {
                f"timestamps at {rate:g} times": partial(self._bend_clock, camera, rate)
                for rate in (0.1, 10)
            }
            lanes.append(Lane(camera.name, (5, 25), rates))
        for camera in site.calm:
            losses: dict[str, Deal] = {
                "stream cut": partial(self._lose_stream, camera, "cut"),
                "stream silent": partial(self._lose_stream, camera, "silent"),
                "stream without video": partial(self._lose_stream, camera, "no video"),
            }
            lanes.append(Lane(camera.name, (1, 5), losses))
        http: dict[str, int | str] = {
            "hangs up": "hang up",
            "never answers": "nothing",
            "drips headers": "headers",
            "drips 102": "102",
            "answers 503": 503,
            "answers 400 once": 400,
        }
        ways: list[tuple[Receiver, str, dict[str, int | str]]] = [
            *((webhook, "webhook", http) for webhook in site.webhooks),
            (site.siren, "relay", {"dead": "hang up", "drips headers": "headers"}),
            (site.mailbox, "mail server", {"answers 451": 451}),
        ]
        for receiver, noun, troubles in ways:
            kinds: dict[str, Deal] = {
                f"{noun} {words}": partial(self._trouble_receiver, receiver, how)
                for words, how in troubles.items()
            }
            lanes.append(Lane(receiver.name, (6, 22), kinds))
        broker: dict[str, Deal] = {
            "broker cut off": partial(self._trouble_broker, "cut"),
            "broker silent": partial(self._trouble_broker, "silent"),
        }
        return [*lanes, Lane(site.broker.name, (6, 22), broker)]

    def keep_log(self) -> None:
        """Add the service's log to those of its earlier lives, since a start empties it."""
        with (self.folder / "services.log").open("a") as log:
            log.write(f"--- until {time.monotonic() - self.ledger.began_at:.1f} s\n")
            log.write(self.service.log())

    def _restart(self, number: signal.Signals, fault: Fault, rng: random.Random) -> None:
        with self._disk, self._service_ended(fault, number):
            time.sleep(rng.uniform(0, 2))
        if number is signal.SIGKILL:
            self._await_shown(fault, "downtime")

    def _crash_on_hung_disk(self, fault: Fault, rng: random.Random) -> None:
        with self._disk, contextlib.ExitStack() as hanging:
            hanging.enter_context(self.shim.hung())
            fault.hit()
            time.sleep(rng.uniform(3, 8))
            self.ledger.disk_troubles.append((fault.began_at, time.monotonic()))
            with self._service_ended(fault):
                hanging.close()

    def _start_with_wrong_clock(self, fault: Fault, rng: random.Random) -> None:
        # The first is a year ahead, which makes all history look old.
        shift_s = _YEAR_S if self._is_first(fault) else rng.choice(_CLOCK_SHIFTS_S)
        with self._clock, contextlib.ExitStack() as shifted:
            with self._disk, self._service_ended(fault):
                shifted.enter_context(self.shim.clock_shifted(shift_s))
            time.sleep(rng.uniform(3, 8))

    def _destroy_page(self, fault: Fault, _: random.Random) -> None:
        with self._disk, self._service_ended(fault):
            seqs = destroy_owed_page(self.service.data_dir / DATABASE_FILE)
            self.ledger.destroyed.update(seqs)
        if seqs:
            self._await_shown(fault, "damage")
        else:
            fault.kind = "service killed"

    @contextlib.contextmanager
    def _service_ended(self, fault: Fault, number: int = signal.SIGKILL) -> Iterator[None]:
        fault.hit()
        with self._service_away():
            self.ledger.deaths.append(ended_at := time.monotonic())
            self.service.process.send_signal(number)
            self.service.process.wait(60)
            if (ending_s := time.monotonic() - ended_at) > 5:
                self.ledger.complain(ended_at, f"the service took {ending_s:.1f} s to end")
            self.service.http.close()
            self.keep_log()
            yield
            self.service.start()

    @contextlib.contextmanager
    def _service_away(self) -> Iterator[None]:
        self.ledger.away.append((began_at := time.monotonic(), math.inf))
        yield
        self.ledger.away[-1] = (began_at, time.monotonic())

    def _freeze_service(self, fault: Fault, rng: random.Random) -> None:
        fault.hit()
        with self._service_away():
            _freeze(self.service.process.pid, rng.uniform(2, 10))

    def _lose_worker(self, number: signal.Signals, fault: Fault, _: random.Random) -> None:
        fault.part, worker = "worker", self.service.worker()
        worker.send_signal(number)
        fault.hit()
        fault.shown_by, fault.shown_within_s = ("worker",), _SHOWN_WITHIN_S

        def is_back() -> bool:
            looks = (self.witness.looks[c.id][-1] for c in (self.site.ablaze, *self.site.igniting))
            return not worker.is_running() and min(looks) > fault.began_at + 0.5

        eventually(is_back, 120)
        # A camera is tried again within 5 s of its recorder's return.
        dark = [(start, end + 5) for start, end in self.ledger.spans("recorder")]
        back_s = outside_s(fault.began_at, time.monotonic(), dark)
        if back_s > _WORKER_BACK_WITHIN_S * self.ledger.slack:
            self.ledger.complain(fault.began_at, f"a new worker took {back_s:.1f} s to watch")

    def _fail_entry(self, fault: Fault, _: random.Random) -> None:
        request = self.witness.failure_request
        request.touch()
        self._until(lambda: not request.exists(), 20)
        try:
            request.unlink()
        except FileNotFoundError:
            # The failure was up to one step of `_until` ago.
            fault.began_at = time.monotonic() - 0.2
            self._await_shown(fault, "internal")

    def _reboot_relay(self, fault: Fault, _: random.Random) -> None:
        relay = self.site.sounding
        fault.part = relay.name
        if not relay.is_on:
            self.ledger.complain(time.monotonic(), "the relay of a fire that burns is off")
            return
        relay.is_on = False
        fault.hit()
        if not self._until(lambda: relay.is_on, _RELAY_TOLD_WITHIN_S):
            self.ledger.complain(fault.began_at, "a relay that rebooted in an alarm stayed off")

    def _trouble_disk(
        self,
        trouble: Callable[[], AbstractContextManager[None]],
        shown_by: tuple[str, ...],
        fault: Fault,
        rng: random.Random,
    ) -> None:
        with self._disk:
            calls = self.shim.calls_troubled
            with trouble():
                if self._until(lambda: self.shim.calls_troubled > calls, 10):
                    self._last_on_disk(fault, rng, shown_by)

    def _fill_disk(self, fault: Fault, rng: random.Random) -> None:
        with self._disk, filled(self.service.data_dir):
            self._last_on_disk(fault, rng, _STORE)

    def _zero_newest_page(self, fault: Fault, rng: random.Random) -> None:
        with self._disk, newest_page_zeroed(self.service.data_dir / DATABASE_FILE) as is_zeroed:
            events = len(self.record.timeline)
            # Only the next event meets the page.
            if is_zeroed and self._until(lambda: len(self.record.timeline) > events, 10):
                self._last_on_disk(fault, rng, ("damage",))

    def _last_on_disk(self, fault: Fault, rng: random.Random, shown_by: tuple[str, ...]) -> None:
        fault.hit()
        fault.shown_by, fault.shown_within_s = shown_by, _SHOWN_WITHIN_S
        alarms, earlier = self.witness.alarms, len(self.witness.alarms)
        time.sleep(rng.uniform(2, _SHOWN_WITHIN_S + 3))
        # It proves little unless an alarm falls into it, and has to get through before it ends.
        if self._until(lambda: len(alarms) > earlier, fault.began_at + 10 - time.monotonic()):
            kind, alert_id, _ = alarms[earlier]
            self._until(lambda: bool(self.site.steady.receipts(kind, alert_id)), ALARM_LIMIT_S + 1)
        self.ledger.disk_troubles.append((fault.began_at - 0.2, time.monotonic()))

    def _set_clock(self, fault: Fault, rng: random.Random) -> None:
        with self._clock, self.shim.clock_shifted(rng.choice(_CLOCK_SHIFTS_S)):
            fault.hit()
            self.stop.wait(rng.uniform(3, 12))

    def _kill_rtsp(self, fault: Fault, rng: random.Random) -> None:
        self.site.rtsp.__exit__()
        fault.hit()
        time.sleep(rng.uniform(1, _LONG_S))
        self.site.rtsp.__enter__()

    def _freeze_rtsp(self, fault: Fault, rng: random.Random) -> None:
        with self.site.holding_back():
            fault.hit()
            _freeze(self.site.rtsp.process.pid, rng.uniform(1, _LONG_S))

    def _bend_clock(self, camera: Camera, rate: float, fault: Fault, rng: random.Random) -> None:
        camera.cable.clock_rate, bent_at = rate, time.monotonic()
        if self._until(lambda: camera.cable.video_at > bent_at, 10):
            fault.hit()
            self.stop.wait(rng.uniform(10, 35))
        camera.cable.clock_rate = 1

    def _lose_stream(self, camera: Camera, how: TamperKind, fault: Fault, _: random.Random) -> None:
        """Only one that is shown as sound, since a fault that still stands would prove nothing."""

        def is_sound() -> bool:
            is_live = time.monotonic() - camera.cable.video_at < 1
            return is_live and not self.record.stands(camera.id, *BLIND_SITE)

        if self._until(lambda: is_sound() or self.stop.is_set(), 200) and is_sound():
            with camera.cable.troubled(how):
                fault.hit()
                # Its limit is checked with the blind spells.
                fault.shown_by = (camera.id,)
                self._until(lambda: self.record.stands(camera.id), _LONG_S)

    def _trouble_receiver(
        self, receiver: Receiver, how: int | str, fault: Fault, rng: random.Random
    ) -> None:
        with receiver.troubled(fault, how):
            if self._until(lambda: fault.has_hit, 20) and how != 400:
                self._last_on_channel(receiver, fault, rng)

    def _trouble_broker(self, how: TamperKind, fault: Fault, rng: random.Random) -> None:
        broker = self.site.broker
        if self._until(lambda: broker.cable.is_in_use, 20):
            fault.hit()
            with broker.cable.troubled(how):
                # It is not known when the service first waits for it in vain, so no limit holds.
                self._last_on_channel(broker, fault, rng)
                fault.shown_within_s = math.inf

    def _last_on_channel(self, receiver: Receiver, fault: Fault, rng: random.Random) -> None:
        fault.shown_by, fault.shown_within_s = (receiver.id,), _CHANNEL_SHOWN_WITHIN_S
        self.stop.wait(_LONG_S if rng.random() < 0.25 else rng.uniform(0.5, 8))

    def _kill_idle_relay(self, fault: Fault, _: random.Random) -> None:
        relay = self.site.idle
        if self._until(lambda: not self.record.stands(relay.id), 40):
            with relay.troubled(fault, "hang up"):
                fault.hit()
                within_s = _RELAY_TOLD_WITHIN_S + _CHANNEL_SHOWN_WITHIN_S
                self._await_shown(fault, relay.id, within_s)

    def _await_shown(self, fault: Fault, shown_by: str, within_s: float = _SHOWN_WITHIN_S) -> None:
        """Let the fault last until the service has told of it, or has had its time."""
        fault.shown_by, fault.shown_within_s = (shown_by,), within_s
        while time.monotonic() < after_calm(fault.began_at, within_s + 0.1, self.ledger.away):
            if any(end > fault.began_at for _, end in self.record.shown(shown_by)):
                return
            if self.stop.wait(0.1):
                return

    def _is_first(self, fault: Fault) -> bool:
        return all(other.kind != fault.kind for other in self.ledger.hits())

    def _until(self, check: Callable[[], bool], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while not (holds := check()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return holds


def _freeze(pid: int, duration_s: float) -> None:
    """Another process thaws it, since a publisher that waits for it holds this one's GIL."""
    script = f"kill -STOP {pid}; sleep {duration_s:.2f}; kill -CONT {pid}"
    subprocess.run(["sh", "-c", script], check=True)
