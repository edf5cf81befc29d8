"""The storage that an unfinished upload holds, and whose it is."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("cleanups", sa.Column("owner", sa.Text(), nullable=True))
    op.add_column(
        "cleanups", sa.Column("stored_bytes", sa.BigInteger(), nullable=False, server_default="0")
    )
