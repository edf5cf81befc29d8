"""The memory that an attempt outgrew, and how far ahead a cleanup was scheduled."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table in ("datasets", "jobs"):
        op.add_column(table, sa.Column("outgrown_bytes", sa.BigInteger(), nullable=True))
    op.add_column("cleanups", sa.Column("delay", sa.Double(), nullable=False, server_default="0"))
