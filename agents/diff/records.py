"""Data types of the diff."""

from dataclasses import dataclass
from typing import Literal

from agents.text.scope import Scope
from connectors.document import Block

ChangeKind = Literal["value", "rename", "row_added", "row_removed", "logic", "added", "removed", "image", "reworded"]
LogicAspect = Literal["", "negation", "obligation", "actor", "condition", "order", "limit", "wording"]
ChangedElement = Literal["text", "heading", "columns", "position"]
IgnoreReason = Literal[
    "white space", "formatting", "link target", "renumbering", "move", "equal quantity", "spelling variant", "typo"
]


@dataclass(frozen=True, slots=True)
class Replacement:
    """A quantity or name and its replacement, as written."""

    before: str
    after: str
    column: str = ""  # table column name, if any


@dataclass(frozen=True, slots=True)
class ChangedSpan:
    """`before[old_start:old_end]` became `after[new_start:new_end]`. A range may be empty."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


@dataclass(frozen=True, slots=True)
class ChangeContext:
    """The location of a change. The fields are those of `agents.text.block_context.ContextBlock`."""

    heading_path: tuple[str, ...] = ()
    caption: str = ""
    column_names: tuple[str, ...] = ()
    row_key: str = ""
    list_intro: str = ""
    label: str = ""
    scope: Scope = "in_scope"

    @property
    def text(self) -> str:
        """The headings, caption and list introduction in one line, such as "Billing > Table 2: Prices"."""
        return " > ".join(part.rstrip(":") for part in (*self.heading_path, self.caption, self.list_intro) if part)


@dataclass(frozen=True, slots=True)
class Change:
    """One edit that is not provably cosmetic.

    Kinds:
    - `value`: the whole edit is the substitution of the quantities in `swaps`.
    - `rename`: the whole edit is the substitution `swaps[0]` of a name that the new version no longer contains. It is
      one change for all occurrences: `before` and `after` show the first, the blocks and indexes list all.
    - `logic`: reordered steps (aspect `order`), or unchanged text under another heading, list introduction or scope
      (aspect `condition`, or none if the heading does not seem to name the text's subject). `element` is `position`.
    - `reworded`: any other edit of a text, a heading or column names. The meaning may have changed.
    - `added`, `removed`: sentences of one paragraph, or code. `row_added`, `row_removed`: one row or list item.

    If `element` is not `text`, `before` and `after` describe the heading, column names or position, and the blocks are
    those whose meaning depends on it. An edited list introduction or caption is a `text` change of its own block.
    """

    id: str
    kind: ChangeKind
    section: str
    before: str
    after: str
    aspect: LogicAspect = ""  # only for kind `logic`
    swaps: tuple[Replacement, ...] = ()
    old_blocks: tuple[Block, ...] = ()
    new_blocks: tuple[Block, ...] = ()
    old_places: tuple[int, ...] = ()  # parallel to `old_blocks`: indexes into `list_context_blocks(old)`
    new_places: tuple[int, ...] = ()  # parallel to `new_blocks`: indexes into `list_context_blocks(new)`
    element: ChangedElement = "text"
    context: ChangeContext = ChangeContext()  # in the new version; for a removal, in the old version
    old_context: ChangeContext = ChangeContext()  # in the old version; for an addition, in the new version
    spans: tuple[ChangedSpan, ...] = ()  # the changed words, without cosmetic edits; empty if a side is empty
    renamed_heading_path: tuple[str, ...] = ()  # of a removal: `context.heading_path` in the new version, if it differs

    @property
    def is_topic_move(self) -> bool:
        """Whether this is a move between headings that seem to be topics. Only a model or a user can assess it."""
        return self.element == "position" and not self.aspect


@dataclass(frozen=True, slots=True)
class IgnoredEdit:
    """A provably cosmetic edit. `impact --json` lists `before`, `after` and `reason` under `ignored`."""

    before: str
    after: str
    reason: str  # one or more values of IgnoreReason, joined by ", "
    section: str = ""


@dataclass(frozen=True, slots=True)
class DocumentDiff:
    """All edits between two versions, in the order of the new one. Every output that lists `changes` for a user
    (JSON, terminal, report) also lists `ignored`, from `Assessment.ignored`."""

    changes: tuple[Change, ...] = ()
    ignored: tuple[IgnoredEdit, ...] = ()


@dataclass(frozen=True, slots=True)
class MovedBlock:
    """A block that `removal` deletes from one document and `addition` adds to another."""

    removal: Change
    addition: Change
    old_block: Block
    new_block: Block
    old_index: int  # an element of `removal.old_places`
    new_index: int  # an element of `addition.new_places`
