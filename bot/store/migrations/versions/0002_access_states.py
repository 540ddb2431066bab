"""Hidden rows, access problems, project and space ids, retractions, and compressed revisions."""

import time

import sqlalchemy as sa
from alembic import op

from bot.store.compression import compress_revision

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table in ("issues", "sources"):
        op.add_column(table, sa.Column("hidden_since", sa.Double()))
        op.create_index(f"ix_{table}_hidden_since", table, ["hidden_since"])
    op.add_column("sources", sa.Column("restricted_since", sa.Double()))
    op.create_index("ix_sources_restricted", "sources", ["restricted"])
    op.add_column("alerts", sa.Column("pending_items", sa.Text(), nullable=False, server_default="[]"))
    _create_tables()
    # Format 1 advanced `assessed` under a restriction, to revisions that no ticket may quote.
    op.execute("UPDATE sources SET assessed = 0 WHERE restricted")
    _retry_refused_downloads()
    _compress_revisions()


def _create_tables() -> None:
    op.create_table(
        "containers",
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("remote_id", sa.Text(), nullable=False),
        sa.Column("current_key", sa.Text(), nullable=False),
        sa.Column("hidden_since", sa.Double()),
    )
    op.create_table(
        "access_problems",
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
    )
    op.create_table(
        "missed_edits",
        sa.Column("source_id", sa.Text(), sa.ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("project", sa.Text(), primary_key=True),
        sa.Column("issue_id", sa.Text(), primary_key=True),
        sa.Column("baseline", sa.Integer(), primary_key=True),
    )
    op.create_table(
        "retractions",
        sa.Column("target", sa.Text(), primary_key=True),
        sa.Column("marker", sa.Text(), primary_key=True),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("body", sa.Text()),
        sa.Column("html", sa.Text(), nullable=False),
        sa.Column("sent", sa.Text(), nullable=False),
        sa.Column("proposal", sa.Text()),
        sa.Column("attachment", sa.Text(), nullable=False),
        sa.Column("attachment_data", sa.LargeBinary()),
    )


def _retry_refused_downloads() -> None:
    """Format 1 recorded a refused download as read. The next sync reads every subject of an access problem again."""
    pages = """
        SELECT DISTINCT 'page:' || page_id AS subject
        FROM sources JOIN revisions ON source_id = id AND number = revision
        WHERE kind = 'attachment' AND document LIKE '%"notes":["%download%'"""
    insert = sa.text(f"""
        INSERT INTO access_problems (subject, kind, reason, first_seen, last_seen)
        SELECT subject, 'unreadable', 'An attachment is due to be read again.', :now, :now
        FROM ({pages}) AS subjects""")
    op.execute(insert.bindparams(now=time.time()))


def _compress_revisions() -> None:
    compressed = op.create_table(
        "compressed_revisions",
        sa.Column("source_id", sa.Text(), sa.ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("base", sa.Integer()),
        sa.Column("is_outdated", sa.Boolean(), nullable=False),
        sa.Column("assessed_at", sa.Double()),
    )
    connection = op.get_bind()
    of_source = sa.text("SELECT number, document FROM revisions WHERE source_id = :id ORDER BY number")
    for source_id, kind, assessed in connection.execute(sa.text("SELECT id, kind, assessed FROM sources")).all():
        base_number, base_text, rows = None, None, []
        for number, document in connection.execute(of_source, {"id": source_id}):
            data, needs_base = compress_revision(document.encode(), base_text)
            rows.append(
                {
                    "source_id": source_id,
                    "number": number,
                    "data": data,
                    "base": base_number if needs_base else None,
                    # Format 1 read the title of a page that a macro names, which may be restricted.
                    "is_outdated": kind == "page"
                    and any(text in document for text in ('"page_title"', '"cells"', "★")),
                    "assessed_at": 0 if number == assessed else None,
                }
            )
            if not needs_base:
                base_number, base_text = number, document.encode()
        op.bulk_insert(compressed, rows)
    op.drop_table("revisions")
    op.rename_table("compressed_revisions", "revisions")
    op.create_index("ix_revisions_assessed_at", "revisions", ["assessed_at"])
