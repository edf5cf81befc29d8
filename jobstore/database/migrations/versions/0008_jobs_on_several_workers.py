"""A lease for each worker of an attempt, and the memory that other programs leave a worker."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("workers", sa.Column("usable", sa.JSON(), nullable=True))
    with op.batch_alter_table("leases") as leases:  # SQLite must copy a table to change its key
        leases.add_column(sa.Column("member", sa.BigInteger(), nullable=False, server_default="0"))
        leases.add_column(
            sa.Column("taken", sa.Boolean(), nullable=False, server_default=sa.true())
        )
        leases.add_column(sa.Column("leader", sa.JSON(), nullable=True))
        leases.add_column(sa.Column("ending", sa.JSON(), nullable=True))
        leases.drop_constraint("pk_leases", type_="primary")
        leases.create_primary_key("pk_leases", ["work_id", "member"])
