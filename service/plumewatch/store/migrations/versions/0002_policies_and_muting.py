"""Each camera's policy, schedule and snooze, and whether an alert is muted."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("cameras", sa.Column("policy", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("cameras", sa.Column("schedule", sa.JSON))
    op.add_column("cameras", sa.Column("snoozed_until", sa.DateTime))
    op.add_column(
        "alerts", sa.Column("muted", sa.Boolean, nullable=False, server_default=sa.false())
    )
