"""Links to single requirements, the model's verdicts on them, and a trace job for every stored page."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("links", sa.Column("quote", sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "link_verdicts",
        sa.Column("source_id", sa.Text(), sa.ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("requirement_digest", sa.Text(), primary_key=True),
        sa.Column("item_digest", sa.Text(), primary_key=True),
        sa.Column("linked", sa.Boolean()),
    )
    op.create_table(
        "trace_states",
        sa.Column("source_id", sa.Text(), sa.ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("reviewed_at", sa.Double()),
    )
    insert = sa.text("""
        INSERT INTO jobs (kind, item, cause, state, received, due, attempts, subject, outcome, tokens)
        SELECT 'trace', 'page:' || id, 'upgrade', 'waiting', :now, :now, 0, '', '', 0
        FROM sources WHERE kind = 'page'""")
    op.execute(insert.bindparams(now=time.time()))
