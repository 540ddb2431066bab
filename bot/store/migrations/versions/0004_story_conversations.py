"""The dismissed findings and the owners' answers of each story."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("issues", sa.Column("conversation", sa.Text()))
