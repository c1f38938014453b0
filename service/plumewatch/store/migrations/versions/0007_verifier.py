"""Whether the verifier agreed with an alert, and each camera's look-alikes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column(
        "alerts", sa.Column("verified", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "look_alikes",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("camera_id", sa.Text, nullable=False),
        sa.Column("alert_id", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("box", sa.JSON, nullable=False),
        sa.Column("liveliness", sa.Double, nullable=False),
        sa.Column("logit", sa.Double, nullable=False),
        sa.Column("features", sa.LargeBinary, nullable=False),
        sa.Column("verifier_sha256", sa.Text, nullable=False),
        sa.Column("jpeg", sa.LargeBinary, nullable=False),
        sa.Column("offered_at", sa.DateTime, nullable=False),
        sa.Column("learnt_at", sa.DateTime),
        sa.Column("learnt_by", sa.Text),
        sa.PrimaryKeyConstraint("number", name="pk_look_alikes"),
        sa.UniqueConstraint("id", name="uq_look_alikes_id"),
        sqlite_autoincrement=True,
    )
    for column in ("camera_id", "alert_id"):
        op.create_index(f"ix_look_alikes_{column}", "look_alikes", [column])
