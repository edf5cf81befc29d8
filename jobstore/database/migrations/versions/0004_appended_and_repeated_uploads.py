"""The dataset that an upload adds to, and what tells that it has been sent before."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("base", "sha256", "idempotency_key", "request_hash"):
        op.add_column("datasets", sa.Column(name, sa.Text(), nullable=True))
    op.create_index(
        "ix_datasets_owner_idempotency_key", "datasets", ["owner", "idempotency_key"], unique=True
    )
