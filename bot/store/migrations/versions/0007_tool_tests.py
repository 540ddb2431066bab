"""The tests of a test management tool, and the writes to them that `undo` reverts."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "tool_tests",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("project", sa.Text(), nullable=False, index=True),
        sa.Column("record", sa.Text()),
        sa.Column("read_at", sa.Double(), nullable=False),
        sa.Column("is_due", sa.Boolean(), nullable=False),
        sa.Column("hidden_since", sa.Double(), index=True),
    )
    op.add_column("applied", sa.Column("tests", sa.Text(), nullable=False, server_default="[]"))
