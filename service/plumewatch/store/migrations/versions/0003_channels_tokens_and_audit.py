"""Channels, tokens, the audit, the mark of pruning, and each camera's TLS settings."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column(
        "cameras", sa.Column("verify_tls", sa.Boolean, nullable=False, server_default=sa.true())
    )
    op.add_column("cameras", sa.Column("ca_certificate", sa.Text))
    op.add_column("alerts", sa.Column("acknowledged_by", sa.Text))
    op.add_column("alerts", sa.Column("changed_by", sa.Text))
    for name, default in (("began_as_smoke", sa.false()), ("announced", sa.true())):
        op.add_column("alerts", sa.Column(name, sa.Boolean, nullable=False, server_default=default))
    op.add_column("alerts", sa.Column("reminders", sa.Integer, nullable=False, server_default="0"))
    op.add_column("faults", sa.Column("channel_id", sa.Text))
    _create_numbered(
        "channels",
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("cursor", sa.BigInteger, nullable=False),
        sa.Column("last_result", sa.JSON),
        sa.Column("parked", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
    _create_numbered(
        "tokens",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "role", "sha256")),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
    _create_numbered(
        "audit",
        sa.Column("time", sa.DateTime, nullable=False),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("by", "action", "subject_id", "detail")
        ),
    )
    op.create_table(
        "marks",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("value", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_marks"),
    )


def _create_numbered(table: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        *columns,
        sa.PrimaryKeyConstraint("number", name=f"pk_{table}"),
        sa.UniqueConstraint("id", name=f"uq_{table}_id"),
        sqlite_autoincrement=True,
    )
