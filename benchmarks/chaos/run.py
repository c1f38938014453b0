"""One chaos run, from setting the site up to its verdict."""

import contextlib
import json
import math
import random
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.chaos.checks import ALARM_LIMIT_S, Checks
from benchmarks.chaos.faults import Lane, Storm
from benchmarks.chaos.fires import Fires
from benchmarks.chaos.ledger import Fault, Ledger
from benchmarks.chaos.record import BLIND_SITE, Record
from benchmarks.chaos.site import Site
from benchmarks.chaos.summary import summary
from benchmarks.chaos.witness import Witness
from tests.support.disk import Shim, small_disk
from tests.support.network import eventually
from tests.support.service import Json, Service

# Short fires make many alarms, and their evidence must fit on the small disk.
_OPTIONS = ("--resolve-after-s", 5, "--keep-gb", 0.1)
# A link that has come and gone must hold for up to two minutes.
_RECOVERY_S = 150


def run(folder: Path, faults: int, seed: int, slack: float = 1.0) -> list[str]:
    """The promises that were broken. Each kind of fault takes effect at least once."""
    shim, witness, ledger, stop = Shim(folder), Witness(folder), Ledger(slack), threading.Event()
    service = Service(folder, *_OPTIONS, **shim.variables, **witness.variables)
    service.keeps_port = True
    with small_disk(folder / "data"), Site(folder) as site, witness, service:
        site.register(service)
        fires = Fires(site, witness, ledger, stop)
        eventually(lambda: all(witness.looks[camera.id] for camera in site.cameras))
        fires.light(site.ablaze)
        with Record(service, site.calm[-1].id) as record:
            storm = Storm(folder, service, shim, site, witness, record, ledger, stop)
            try:
                _rage(storm, fires, faults, seed)
                _await_recovery(storm)
            finally:
                storm.keep_log()
                _write_timeline(storm)
        checks = _check(storm)
    print(f"Seed {seed}, {(time.monotonic() - ledger.began_at) / 60:.1f} minutes")
    print(*summary(ledger, checks, fires.told_after_s), sep="\n")
    print(
        f"\n{len(witness.alarms)} alarms, {len(record.stored)} stored events, "
        f"{len(record.unstored)} that went out unstored, "
        f"{len(record.confirmed_names)} confirmed writes"
    )
    return ledger.broken


def _rage(storm: Storm, fires: Fires, faults: int, seed: int) -> None:
    """Run all lanes and fires, until enough faults have hit or something has gone wrong."""
    ledger, lanes = storm.ledger, storm.lanes()
    tasks: dict[str, Callable[[random.Random], None]] = {
        f"faults of {lane.part}": partial(_deal, storm, lane) for lane in lanes
    }
    tasks |= {f"fires of {c.name}": partial(fires.keep_lighting, c) for c in storm.site.igniting}

    def perform(name: str) -> None:
        try:
            tasks[name](random.Random(f"{seed} {name}"))
        except Exception:
            ledger.complain(time.monotonic(), f"the {name} broke off:\n{traceback.format_exc()}")
            storm.stop.set()

    threads = [threading.Thread(target=perform, args=(name,), daemon=True) for name in tasks]
    for thread in threads:
        thread.start()
    # Far more than it takes, but a kind that never hits must not keep the run going.
    deadline = time.monotonic() + 600 + 6 * faults
    kinds = {kind for lane in lanes for kind in lane.kinds}
    while not storm.stop.wait(0.5):
        missing = kinds - {fault.kind for fault in ledger.hits() if fault.ended_at < math.inf}
        if storm.service.process.poll() is not None and not ledger.is_away:
            storm.stop.set()
        if time.monotonic() > deadline:
            ledger.broken.append(f"too few faults took effect, and none of {sorted(missing)}")
        if time.monotonic() > deadline or (len(ledger.hits()) >= faults and not missing):
            storm.stop.set()
    for thread in threads:
        thread.join()


def _deal(storm: Storm, lane: Lane, rng: random.Random) -> None:
    """Each kind of the lane, in another order each round. Those that have not hit yet go first."""
    kinds: list[str] = []
    while True:
        kinds = kinds or rng.sample(list(lane.kinds), len(lane.kinds))
        known = {fault.kind for fault in storm.ledger.hits()}
        is_early = not known >= set(lane.kinds)
        if storm.stop.wait(lane.pause_s[0] if is_early else rng.uniform(*lane.pause_s)):
            return
        known = {fault.kind for fault in storm.ledger.hits()}
        kinds.remove(kind := min(kinds, key=known.__contains__))
        storm.ledger.faults.append(fault := Fault(kind, lane.part))
        try:
            lane.kinds[kind](fault, rng)
        finally:
            fault.ended_at = time.monotonic()


def _await_recovery(storm: Storm) -> None:
    """With the faults over, all is delivered, and only lasting damage is still shown."""
    service = storm.service

    def remaining() -> list[object]:
        stats = service.get("stats")
        return [
            *(f for f in stats["faults"] if f["reason"] != "damage"),
            *(c["faults"] for c in service.get("cameras")["items"] if c["state"] != "online"),
            *(f"{c['name']} is owed" for c in service.get("channels")["items"] if c["pending"]),
        ]

    def pending() -> int:
        return sum(channel["pending"] for channel in service.get("channels")["items"])

    # Mail about faults goes at one a second, so the time counts from the last one that went.
    fewest, deadline = math.inf, 0.0
    while service.process.poll() is None and (left := remaining()):
        if (count := pending()) < fewest:
            fewest, deadline = count, time.monotonic() + _RECOVERY_S
        elif time.monotonic() > deadline:
            storm.ledger.broken.append(f"the service has not recovered: {left}")
            return
        time.sleep(1)


def _check(storm: Storm) -> Checks:
    ledger, site, witness, record = storm.ledger, storm.site, storm.witness, storm.record
    ended_at, alarms = time.monotonic(), list(witness.alarms)
    checks = Checks(ledger, dict(record.stored))
    if storm.service.process.poll() is None:
        _check_store(storm, checks)
    else:
        ledger.broken.append(f"the service has ended:\n{storm.service.log()[-1000:]}")
    for alarm in alarms:
        for receiver in site.alarmed:
            checks.check_alarm(alarm, receiver, witness.last_stood_at[alarm.alert_id])
    for fault in ledger.hits():
        if fault.shown_by:
            checks.check_shown(fault, record.shown(*fault.shown_by))
    for camera in site.cameras:
        looks = [*(at for at in witness.looks[camera.id] if at < ended_at), ended_at]
        checks.check_sight(camera.name, looks, record.shown(camera.id, *BLIND_SITE))
    if not (record.stored and record.confirmed_names and site.steady.name in checks.delays_s):
        ledger.broken.append("this run is no proof: it lacks events, writes or timed alarms")
    return checks


def _check_store(storm: Storm, checks: Checks) -> None:
    log = _read_log(storm)
    # The last events may still be on their way to the channels.
    time.sleep(ALARM_LIMIT_S)
    checks.check_events(log, storm.record.unstored, storm.site.alarmed)
    alerts = {alert["id"]: alert["camera_id"] for alert in _items(storm.service, "alerts")}
    openings = {
        a.alert_id: a.confirmed_at for a in storm.witness.alarms if a.type == "alert.opened"
    }
    for camera in storm.site.cameras:
        opened = [at for alert_id, at in openings.items() if alerts.get(alert_id) == camera.id]
        checks.check_fires(camera.name, camera.fires, opened)
    seen = storm.record.stored.values()
    if lost := {e["data"]["id"] for e in seen if e["type"] == "alert.opened"} - alerts.keys():
        storm.ledger.broken.append(f"{len(lost)} stored alerts are lost")
    _check_writes(storm)


def _check_writes(storm: Storm) -> None:
    record, names = storm.record, storm.record.confirmed_names
    audited = sum(entry["action"] == "camera.changed" for entry in _items(storm.service, "audit"))
    name = storm.service.get(f"cameras/{record.renamed_id}")["name"]
    if audited < len(names) or name not in (*names[-1:], *record.unanswered_names):
        storm.ledger.broken.append(f"of {len(names)} confirmed writes, the audit has {audited}")


def _read_log(storm: Storm) -> dict[int, Json]:
    last_seq = storm.service.get("stats")["last_seq"]
    deadline = time.monotonic() + 30
    with contextlib.suppress(Exception), storm.service.events(since=0) as events:
        while events.next().get("seq", 0) < last_seq and time.monotonic() < deadline:
            pass
    return {event["seq"]: event for event in events.stored()}


def _items(service: Service, path: str) -> Iterator[Json]:
    page = service.get(path, limit=1000)
    yield from page["items"]
    while page["next"]:
        page = service.get(path, limit=1000, cursor=page["next"])
        yield from page["items"]


def _write_timeline(storm: Storm) -> None:
    ledger = storm.ledger
    lines = [(alarm.confirmed_at, f"CONFIRMED {alarm[:2]}") for alarm in storm.witness.alarms]
    lines += [(death, "SERVICE ENDED") for death in ledger.deaths]
    lines += [(end, "SERVICE BACK") for _, end in ledger.away]
    for fault in ledger.hits():
        lines.append((fault.began_at, f"BEGAN {fault.kind}, at {fault.part}"))
        lines.append((fault.ended_at, f"ENDED {fault.kind}, at {fault.part}"))
    for camera in storm.site.cameras:
        lines += [(start, f"FIRE at {camera.name}") for start, _ in camera.fires]
        lines += [(end, f"FIRE OUT at {camera.name}") for _, end in camera.fires]
    for at, event in storm.record.timeline:
        told = [event["data"].get(key) for key in ("camera_name", "id", "reason", "message")]
        lines.append((at, f"{event.get('seq', 'unstored')} {event['type']} {json.dumps(told)}"))
    text = "".join(f"{at - ledger.began_at:7.1f} {line}\n" for at, line in sorted(lines))
    (storm.folder / "timeline.log").write_text(text)
