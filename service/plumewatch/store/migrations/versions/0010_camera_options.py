"""Cameras have room for settings that have no column of their own."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("cameras", sa.Column("options", sa.JSON))
    op.add_column("cameras", sa.Column("secret_options", sa.Text))
