"""Downloads the images that an edit replaced, for the vision model. They are not stored."""

from dataclasses import replace

from bot.core.services import Services
from bot.store.tables import SourceRow
from connectors.atlassian.errors import SiteRefusedError
from connectors.document import Document


def load_changed_images(
    services: Services, source: SourceRow, old: Document, new: Document
) -> tuple[Document, Document]:
    if source.kind != "page" or not (services.settings.model and services.settings.llm.vision_name):
        return old, new
    changed = {block.image for block in old.blocks} ^ {block.image for block in new.blocks}
    attachments = (
        {attachment.name: attachment for attachment in services.confluence.list_attachments(source.id)}
        if changed
        else {}
    )
    images = {}
    for image_id in changed:
        name, _, version = image_id.rpartition("#")
        if name in attachments:
            try:
                images[image_id] = services.confluence.download_attachment(attachments[name], version)
            except SiteRefusedError as error:
                if error.status not in (404, 413):  # a deleted version or an oversized file is left undescribed
                    raise
    return replace(old, pictures=images), replace(new, pictures=images)
