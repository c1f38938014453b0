"""Registered cameras, and keeping the worker's cameras the same as the stored ones."""

import itertools
import uuid
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from pydantic import SecretStr, ValidationError
from sqlalchemy import select

from plumewatch.cameras.address import Address
from plumewatch.cameras.reader import Source
from plumewatch.cameras.streams import Transport
from plumewatch.errors import InputError, NotFoundError, describe_invalid
from plumewatch.hub.alerts import Alerts
from plumewatch.hub.faults import Faults
from plumewatch.hub.muting import Schedule, muting
from plumewatch.hub.records import Camera, CameraChange, CameraState, NewCamera, Page, SuggestedZone
from plumewatch.hub.suggestions import suggest_zones
from plumewatch.hub.supervisor import Supervisor
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.pages import read_page
from plumewatch.store.tables import CameraRow, utc_now
from plumewatch.watch.policy import Policy
from plumewatch.worker.messages import AlertReport, Assignment, HealthReport


class Cameras:
    """A change is stored first; only then do the copy in memory and the worker hear of it."""

    def __init__(
        self,
        journal: Journal,
        alerts: Alerts,
        faults: Faults,
        worker: Supervisor,
        media_dir: Path | None,
    ) -> None:
        self._journal, self._alerts, self._faults = journal, alerts, faults
        self._worker, self._media_dir = worker, media_dir
        self._next_lease = itertools.count(1)
        self._leases: dict[str, int] = {}
        self._online: set[str] = set()
        with journal.read() as session:
            rows = session.scalars(select(CameraRow).order_by(CameraRow.number))
            self._rows = {row.id: row for row in rows}

    def page(self, cursor: int | None, limit: int) -> Page[Camera]:
        with self._journal.read() as session:
            rows, following = read_page(
                session, CameraRow, cursor=cursor, limit=limit, newest_first=False
            )
        return Page(items=[self._show(row) for row in rows], next=following)

    def all(self) -> list[Camera]:
        return [self._show(row) for row in self._rows.copy().values()]

    def get(self, camera_id: str) -> Camera:
        return self._show(self._require(camera_id))

    def add(self, new: NewCamera) -> Camera:
        """Register a camera. This never connects: trouble shows later, as a fault."""
        address = Address.parse(new.url, new.username, _reveal(new.password))
        with self._journal.write() as tx:
            row = CameraRow(id=uuid.uuid4().hex, name=new.name, created_at=tx.now)
            row.transport, row.paused = new.transport.value, new.paused
            row.policy = {}
            _set_judgement(row, new, tx.now)
            self._set_address(row, address)
            self._put(tx, row)
            self._place(tx, row)
        return self._show(row)

    def change(self, camera_id: str, change: CameraChange) -> Camera:
        with self._journal.write() as tx:
            old = self._require(camera_id)
            row = old.copy()
            row.name = change.name or row.name
            row.transport = (change.transport or Transport(row.transport)).value
            row.paused = row.paused if change.paused is None else change.paused
            _set_judgement(row, change, tx.now)
            self._set_address(row, _changed_address(_source(row).address, change))
            self._put(tx, row)
            # Sending the password again is the way to have it retried at once.
            retry = change.password is not None and camera_id not in self._online
            before, now = ((_source(r), r.paused, _policy(r).preset) for r in (old, row))
            if now != before or retry:
                self._place(tx, row)
            elif row.policy != old.policy:
                tx.afterwards.append(partial(self._worker.call, "set_policy", row.id, _policy(row)))
            self._alerts.follow_muting(tx, {row.id: row}.get)
        return self._show(row)

    def delete(self, camera_id: str) -> None:
        with self._journal.write() as tx:
            row = self._require(camera_id)
            self._alerts.close_camera(tx, camera_id)
            self._faults.set_camera(tx, row, None, cleared_by="the camera was deleted")
            tx.remove(row)
            tx.afterwards += [partial(self._rows.pop, row.id), partial(self._withdraw, row.id)]

    def suggested_zones(self, camera_id: str) -> list[SuggestedZone]:
        return suggest_zones(self._alerts.judged(camera_id), _policy(self._require(camera_id)))

    def follow_muting(self, tx: Transaction) -> None:
        """Snoozes end and schedules turn by themselves."""
        self._alerts.follow_muting(tx, self._rows.get)

    def place_all(self) -> None:
        """Give a new worker every camera."""
        with self._journal.write() as tx:
            for row in self._rows.values():
                self._place(tx, row)

    def reporter(self, report: HealthReport | AlertReport) -> CameraRow | None:
        """The camera of a report, unless it has been changed, paused or deleted since."""
        current = self._leases.get(report.camera_id) == report.lease
        return self._rows[report.camera_id] if current else None

    def apply(self, tx: Transaction, row: CameraRow, report: HealthReport) -> None:
        mark = self._online.discard if report.fault else self._online.add
        tx.afterwards.append(partial(mark, row.id))
        self._faults.set_camera(tx, row, report.fault)

    def _require(self, camera_id: str) -> CameraRow:
        if row := self._rows.get(camera_id):
            return row
        raise NotFoundError("there is no such camera")

    def _put(self, tx: Transaction, row: CameraRow) -> None:
        tx.put(row)
        tx.afterwards.append(partial(self._rows.update, {row.id: row}))

    def _set_address(self, row: CameraRow, address: Address) -> None:
        if address.is_file and address.url != row.url:
            address.file_in(self._media_dir)
        row.url, row.username, row.password = address.url, address.username, address.password

    def _place(self, tx: Transaction, row: CameraRow) -> None:
        if row.paused:
            tx.afterwards.append(partial(self._withdraw, row.id))
        else:
            alerts = self._alerts.known_to_watch(tx, row.id)
            assignment = Assignment(
                row.id, next(self._next_lease), _source(row), _policy(row), alerts
            )
            tx.afterwards.append(partial(self._assign, assignment))

    def _assign(self, assignment: Assignment) -> None:
        self._leases[assignment.camera_id] = assignment.lease
        self._online.discard(assignment.camera_id)
        self._worker.call("set_camera", assignment)

    def _withdraw(self, camera_id: str) -> None:
        self._leases.pop(camera_id, None)
        self._online.discard(camera_id)
        self._worker.call("remove_camera", camera_id)

    def _show(self, row: CameraRow) -> Camera:
        faults, muted = self._faults.of_camera(row.id), muting(row, utc_now())
        return Camera(
            **row.policy,
            schedule=Schedule.model_validate(row.schedule) if row.schedule else None,
            snoozed_until=row.snoozed_until if muted == "snooze" else None,
            muted=muted,
            id=row.id,
            name=row.name,
            url=_source(row).address.public_url,
            username=row.username,
            has_password=row.password is not None,
            transport=Transport(row.transport),
            paused=row.paused,
            state=self._state(row, bool(faults)),
            faults=faults,
            created_at=row.created_at,
        )

    def _state(self, row: CameraRow, faulty: bool) -> CameraState:
        if row.paused:
            return "paused"
        if faulty:
            return "fault"
        return "online" if row.id in self._online and self._worker.ready else "connecting"


def _source(row: CameraRow) -> Source:
    return Source(Address(row.url, row.username, row.password), Transport(row.transport))


def _policy(row: CameraRow) -> Policy:
    return Policy.model_validate(row.policy)


def _set_judgement(row: CameraRow, given: NewCamera | CameraChange, now: datetime) -> None:
    """The policy, schedule and snooze, as far as they are given."""
    changes = given.model_dump(include=set(Policy.model_fields), exclude_none=True)
    try:
        row.policy = Policy.model_validate(row.policy | changes).model_dump(mode="json")
    except ValidationError as error:
        raise InputError(describe_invalid(error.errors())) from None
    if "schedule" in given.model_fields_set:
        row.schedule = given.schedule.model_dump(mode="json") if given.schedule else None
    if given.snooze_s is not None:
        row.snoozed_until = now + timedelta(seconds=given.snooze_s) if given.snooze_s else None


def _reveal(password: SecretStr | None) -> str | None:
    return None if password is None else password.get_secret_value()


def _changed_address(old: Address, change: CameraChange) -> Address:
    """Credentials that a change leaves out are kept, but never sent to another host."""
    given = change.model_fields_set
    # A client may send back the URL as it was shown, with its secret masked.
    url = old.url if change.url in (None, old.public_url) else change.url or ""
    kept_username = None if "username" in given else old.username
    new = Address.parse(url, change.username, _reveal(change.password), kept_username)
    if new.username and old.password and not new.password and "password" not in given:
        if new.host != old.host:
            raise InputError("a stored password is not sent to a new host: give 'password' again")
        new = replace(new, password=old.password)
    return new
