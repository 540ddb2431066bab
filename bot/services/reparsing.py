"""Reparses stored pages and attachments after a parser upgrade, so that the changed output is no edit."""

from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import select, union

from bot.core.services import Services
from bot.services.attachments import read_attachment
from bot.store.revisions import load_revision, replace_revisions
from bot.store.tables import AlertRow, EditOutcomeRow, IssueRow, MissedEditRow, RevisionRow, SourceRow
from config.errors import InputError
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.records import Attachment
from connectors.document import Document


def list_pages_to_reparse(services: Services) -> list[str]:
    latest_is_outdated = (RevisionRow.number == SourceRow.revision) & RevisionRow.is_outdated
    return services.database.fetch_all(select(SourceRow.page_id).join(RevisionRow).where(latest_is_outdated).distinct())


def list_issues_to_reparse(services: Services) -> list[str]:
    """Return the issues whose attachment digest a migration invalidated, so that their job reads the files again."""
    return services.database.fetch_all(select(IssueRow.id).filter_by(attachments="outdated"))


def reparse_page(services: Services, source: SourceRow) -> None:
    def reparse(stored: Document) -> Document:
        page = services.confluence.get_page(source.id, int(stored.version))
        if page is None or page.read_error:
            return stored
        image_names = {block.image.rpartition("#")[0]: block.image for block in stored.blocks if "#" in block.image}
        return replace_image_names(page.document, image_names)

    _replace_outdated_revisions(services, source, reparse)


def reparse_attachment(services: Services, source: SourceRow, attachment: Attachment) -> None:
    def reparse(stored: Document) -> Document:
        try:
            version = replace(attachment, version=stored.version)
            document = read_attachment(version, services.confluence.download_attachment)
        except InputError:
            return stored
        except SiteRefusedError as error:
            if error.status != 404:
                raise
            return stored
        return replace(document, id=stored.id, title=stored.title, version=stored.version, url=stored.url)

    _replace_outdated_revisions(services, source, reparse)


def _replace_outdated_revisions(services: Services, source: SourceRow, reparse: Callable[[Document], Document]) -> None:
    """Replace the outdated revisions that a comparison can still use. A version that the site has deleted stays."""
    baselines = union(
        *(select(table.baseline).filter_by(source_id=source.id) for table in (AlertRow, EditOutcomeRow, MissedEditRow))
    )
    in_use = RevisionRow.number.in_(baselines) | RevisionRow.number.in_((source.assessed, source.revision))
    outdated = select(RevisionRow.number).filter_by(source_id=source.id).where(RevisionRow.is_outdated, in_use)
    numbers = services.database.unfiltered.fetch_all(outdated)
    documents = {number: reparse(load_revision(services.database, source.id, number)) for number in numbers}
    if documents:
        replace_revisions(services.database, source.id, documents)


def replace_image_names(document: Document, names: dict[str, str]) -> Document:
    sections = tuple(
        replace(
            section,
            blocks=tuple(
                replace(block, image=names[block.image]) if block.image in names else block for block in section.blocks
            ),
        )
        for section in document.sections
    )
    return replace(document, sections=sections)
