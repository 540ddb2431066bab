"""Lists a document's requirements: the sentences, list items and table rows that links and coverage refer to."""

from dataclasses import dataclass, replace
from functools import lru_cache

from agents.text.block_context import ContextBlock, list_context_blocks
from agents.text.credentials import mask_document
from agents.text.digests import compute_digest
from agents.trace.plans import is_test_plan, is_test_plan_title
from agents.trace.records import TraceLink
from connectors.document import Document
from connectors.files.tests import is_test_header

RequirementKey = tuple[str, tuple[str, ...], str]  # document id, section path, `compute_text_digest` of the block


@dataclass(frozen=True, slots=True)
class Requirement:
    document: str  # the document's id
    block: ContextBlock

    def __hash__(self) -> int:
        """Hash only the text, because the generated method visits every field of `block` on each lookup."""
        return hash(self.text)

    @property
    def section(self) -> tuple[str, ...]:
        return self.block.heading_path

    @property
    def text(self) -> str:
        """The `Block.text`, which a link holds as its `quote`."""
        return self.block.block.text

    @property
    def key(self) -> RequirementKey:
        return self.document, self.section, compute_text_digest(self.text)

    @property
    def match_text(self) -> str:
        """The text to score. It omits the headings, which would match a test with every block of its section."""
        return replace(self.block, heading_path=()).text_with_context

    @property
    def digest(self) -> str:
        """A digest of the heading and the text, independent of their numbering and of the document."""
        return compute_text_digest("".join(filter(str.isalpha, "".join(self.section[-1:]))) + self.block.text)

    def create_link(self, target: str, score: float, why: str) -> TraceLink:
        return TraceLink(self.document, target, score, why, "recovered", self.section, self.text)


def list_requirements(document: Document) -> list[Requirement]:
    """Return the distinct requirements in document order, with credentials masked.

    Test plans, tables of tests, open questions, what is out of scope, captions and list introductions hold none.
    """
    if is_test_plan_title(document.title):
        return []
    blocks = list_context_blocks(mask_document(document))
    captions = {(block.section_index, text) for block in blocks for text in (block.caption, block.list_intro)}
    plan_indexes = {index for index, section in enumerate(document.sections) if is_test_plan(section)}
    test_headers = set(filter(is_test_header, {block.column_names for block in blocks if block.column_names}))
    requirements = (
        Requirement(document.id, block)
        for block in blocks
        if block.block.kind in ("sentence", "item", "row")
        and block.scope == "in_scope"
        and block.section_index not in plan_indexes
        and block.column_names not in test_headers
        and any(map(str.isalnum, block.text))
        # A parent item, or a complete sentence above a list or table, may state something itself.
        and not (
            block.block.kind == "sentence"
            and (block.section_index, block.text) in captions
            and not block.text.endswith((".", "。"))
        )
    )
    return list({requirement.key: requirement for requirement in requirements}.values())


def get_requirement_key(link: TraceLink) -> RequirementKey:
    return link.source, link.section, compute_text_digest(link.quote)


@lru_cache(maxsize=20_000)
def compute_text_digest(text: str) -> str:
    """Return a digest that ignores white space."""
    return compute_digest("".join(text.split()), 16)
