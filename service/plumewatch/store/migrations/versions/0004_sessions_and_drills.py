"""The console's sessions, the marks of a drill, and indexes for the history and for pruning."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name, default in (("drill", sa.false()), ("sirens", sa.true())):
        op.add_column("alerts", sa.Column(name, sa.Boolean, nullable=False, server_default=default))
    op.create_index("ix_events_time", "events", ["time"])
    for column in ("verdict", "opened_at", "resolved_at"):
        op.create_index(f"ix_alerts_{column}", "alerts", [column])
    op.create_table(
        "sessions",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("token_sha256", sa.Text, nullable=False),
        sa.Column("used_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_sessions"),
    )
