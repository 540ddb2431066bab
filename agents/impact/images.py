"""Describes changed images with the vision model."""

from dataclasses import replace

from agents.diff import Change
from agents.text.credentials import mask_credentials
from agents.text.excerpts import truncate_characters
from connectors.document import Block, Document
from connectors.models.language_model import LanguageModel, ReplySchema

MAX_DESCRIPTION_LENGTH = 600


class ImageDescription(ReplySchema):
    description: str


def describe_image_change(model: LanguageModel | None, change: Change, old: Document, new: Document) -> Change:
    """Return `change` with a description of each version of its image, if a vision model is set."""
    if change.kind != "image" or not (model and model.settings.vision_name):
        return change
    return replace(
        change,
        before=_describe_image(model, old, change.old_blocks) or change.before,
        after=_describe_image(model, new, change.new_blocks) or change.after,
    )


def _describe_image(model: LanguageModel, document: Document, blocks: tuple[Block, ...]) -> str:
    if not (image := document.pictures.get(blocks[0].image) if blocks else None):
        return ""
    reply = model.describe_image(image, model.prompts.render("impact/picture"), ImageDescription)
    description = truncate_characters(mask_credentials(reply.description), MAX_DESCRIPTION_LENGTH)
    return f"(as the vision model sees it) {description}"
