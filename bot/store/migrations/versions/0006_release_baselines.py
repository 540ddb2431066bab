"""Named baselines, and who closed each alert, when and how."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("closed", sa.Double()))
    op.add_column("alerts", sa.Column("closed_by", sa.Text(), nullable=False, server_default=""))
    op.add_column("alerts", sa.Column("closed_how", sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "baselines",
        sa.Column("project", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("revisions", sa.Text(), nullable=False),
    )
    # Only a database that has history gets the timestamp, before which that history is incomplete.
    insert = sa.text("INSERT INTO facts (name, value) SELECT 'closures recorded', :now FROM sources LIMIT 1")
    op.execute(insert.bindparams(now=str(time.time())))
