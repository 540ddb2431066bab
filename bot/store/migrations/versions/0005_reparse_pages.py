"""Marks stored pages and attachments for reparsing, because sentence splitting and the file readers changed."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute(
        "UPDATE revisions SET is_outdated = TRUE WHERE source_id IN (SELECT id FROM sources WHERE kind != 'story')"
    )
    op.execute("UPDATE issues SET attachments = 'outdated' WHERE attachments != ''")
