"""Pages, faults and audit entries, as clients see them."""

from datetime import datetime
from typing import Generic, TypeVar

from pydantic import (
    computed_field,
)

from plumewatch.cameras.faults import FIXES
from plumewatch.records import Record

Item = TypeVar("Item")


class Page(Record, Generic[Item]):
    """One page of a list."""

    items: list[Item]
    next: str | None
    """The `cursor` of the following page, or `null` on the last."""


class AuditEntry(Record):
    """One change that somebody made."""

    time: datetime
    by: str
    """The name of the token that made the change."""
    action: str
    subject_id: str
    detail: str


class StandingFault(Record):
    """A fault that has not recovered yet."""

    reason: str
    message: str
    since: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fix(self) -> str | None:
        """What to try first, where the message does not say."""
        return FIXES.get(self.reason)
