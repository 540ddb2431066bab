"""Describe a chapter's pictures with a vision model, so that they are tested like its text."""

from dataclasses import replace

from agents.scenarios.records import SourceSection
from connectors.document import Block
from connectors.models.language_model import LanguageModel, ReplySchema


class PictureReading(ReplySchema):
    statements: list[str]


def describe_pictures(passage: SourceSection, model: LanguageModel) -> SourceSection:
    """Return `passage` with each picture's description stored in the `cells` of its block."""
    pictures = passage.document.pictures

    def describe_block(block: Block) -> Block:
        reading = model.describe_image(pictures[block.image], model.prompts.render("scenarios/picture"), PictureReading)
        return replace(block, cells=tuple(filter(None, map(str.strip, reading.statements))))

    images = [block for block in passage.section.blocks if block.kind == "image" and pictures.get(block.image)]
    described = dict(zip(images, model.map(describe_block, images), strict=True))
    blocks = tuple(described.get(block, block) for block in passage.section.blocks)
    return replace(passage, section=replace(passage.section, blocks=blocks))
