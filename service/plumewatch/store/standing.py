"""The events that tell a new subscriber how things stand."""

from collections.abc import Iterable

from sqlalchemy import Select, func, select, union

from plumewatch.store.tables import AlertRow, EventRow, FaultRow

UNRESOLVED = AlertRow.state.in_(("open", "acknowledged"))
STANDING = union(select(AlertRow.id).where(UNRESOLVED), select(FaultRow.id))
_OPENINGS = ("alert.opened", "drill.opened")


def select_standing_events() -> Select[EventRow]:
    """The query for the events that `StandingEvents` keeps."""
    of_standing = EventRow.subject_id.in_(STANDING)
    ends = (
        select(end(EventRow.seq)).where(*conditions).group_by(EventRow.subject_id)
        for end, conditions in (
            (func.min, [of_standing]),
            (func.max, [of_standing, EventRow.type.in_(_OPENINGS)]),
            (func.max, [of_standing]),
        )
    )
    return select(EventRow).where(EventRow.seq.in_(union(*ends))).order_by(EventRow.seq)


class StandingEvents:
    """The opening and the latest event of each alert and fault that stands.

    They are kept in memory, as the database may be away. An alert that has been muted from its
    beginning has no opening, and its first event takes that place.
    """

    def __init__(self, stored: Iterable[EventRow], last_seq: int) -> None:
        self._by_subject: dict[str, tuple[EventRow, EventRow]] = {}
        self.follow(stored, ())
        self.last_seq = last_seq

    def follow(self, stored: Iterable[EventRow], ended: Iterable[str]) -> None:
        for event in stored:
            self.last_seq = event.seq
            is_unresolved = event.data.get("state") in ("open", "acknowledged")
            if event.type.endswith((".resolved", ".recovered")):
                self._by_subject.pop(event.subject_id, None)
            elif event.type.endswith(".fault") or is_unresolved:
                first = self._by_subject.get(event.subject_id, (event,))[0]
                opening = event if event.type in _OPENINGS else first
                self._by_subject[event.subject_id] = opening, event
        for subject_id in ended:
            self._by_subject.pop(subject_id, None)

    def all(self) -> list[EventRow]:
        by_seq = {event.seq: event for pair in self._by_subject.values() for event in pair}
        return [by_seq[seq] for seq in sorted(by_seq)]
