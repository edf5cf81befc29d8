"""How far the parsing of an upload has come."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("progress", sa.JSON(none_as_null=True), nullable=True))
