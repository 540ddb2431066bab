"""Track every sentence, list item and table row of a document across its versions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from agents.diff import BlockAlignment, IndexedBlock, align_blocks, index_blocks
from agents.qa.response import RequirementRevision, RevisionKind
from agents.retrieval.index import IndexedDocument
from connectors.document import Document


@dataclass(eq=False)
class RequirementTimeline:
    """The revisions of one requirement in one document, oldest first."""

    revisions: list[RequirementRevision] = field(default_factory=list)
    notes: tuple[str, ...] = ()  # warnings about unreadable parts of the document

    @property
    def texts(self) -> list[str]:
        return [f"{revision.section}: {revision.after or revision.before}" for revision in self.revisions]

    @property
    def has_changed(self) -> bool:
        return any(revision.kind != "first_seen" for revision in self.revisions)


def build_timelines(entry: IndexedDocument, versions: Iterable[Document]) -> list[RequirementTimeline]:
    timelines: list[RequirementTimeline] = []
    timelines_by_index: dict[int, list[RequirementTimeline]] = {}
    previous_version: Document | None = None
    for version in versions:
        if previous_version is None:
            alignments = [BlockAlignment((), (indexed_block,)) for indexed_block in index_blocks(version)]
        elif version.sections == previous_version.sections:
            previous_version = version
            continue
        else:
            alignments = align_blocks(previous_version, version)
        next_timelines_by_index: dict[int, list[RequirementTimeline]] = {}
        for alignment in alignments:
            matched_timelines = list(
                dict.fromkeys(
                    timeline for indexed_block in alignment.old for timeline in timelines_by_index[indexed_block.index]
                )
            )
            if not matched_timelines:
                timelines += (matched_timelines := [RequirementTimeline()])
            if not alignment.is_unchanged:
                revision = _build_revision(entry, version, alignment, is_first=previous_version is None)
                for timeline in matched_timelines:
                    timeline.revisions.append(revision)
            next_timelines_by_index.update((indexed_block.index, matched_timelines) for indexed_block in alignment.new)
        previous_version, timelines_by_index = version, next_timelines_by_index
    return (
        [RequirementTimeline(timeline.revisions, previous_version.notes) for timeline in timelines]
        if previous_version
        else []
    )


def _build_revision(
    entry: IndexedDocument, version: Document, alignment: BlockAlignment, is_first: bool
) -> RequirementRevision:
    kind: RevisionKind = "changed" if alignment.old and alignment.new else "removed" if alignment.old else "added"
    return RequirementRevision(
        document=entry.id,
        page=entry.page,
        title=entry.title,
        url=entry.url,
        section=(alignment.new or alignment.old)[0].section.title,
        version=version.version,
        author=version.author,
        modified=version.modified,
        kind="first_seen" if is_first else kind,
        before=_join_block_texts(alignment.old),
        after=_join_block_texts(alignment.new),
    )


def _join_block_texts(blocks: Sequence[IndexedBlock]) -> str:
    return " ".join(indexed_block.block.labelled_text for indexed_block in blocks)
