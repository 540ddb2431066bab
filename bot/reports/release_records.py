"""Data types of a release report. They hold nothing from restricted pages or secured tickets."""

from dataclasses import dataclass
from typing import Literal

from agents.diff import Change

# In rank order. `edit` and `check` are the stale tests.
RerunKind = Literal["edit", "check", "unedited", "updated", "done_story", "changed", "related"]
Verdict = Literal["blocked", "incomplete", "ready"]

STALE_KINDS = ("edit", "check")


def get_block_texts(change: Change) -> set[str]:
    return {block.text or block.image for block in (*change.old_blocks, *change.new_blocks)}


@dataclass(frozen=True, slots=True)
class ReportItem:
    """A ticket or test."""

    key: str
    title: str
    url: str
    issue_id: str  # the issue that it is, or is attached to
    page_id: str  # the page that its text comes from
    is_issue: bool
    done: bool = False
    origin: str = ""  # of a test, as in `ItemRow`


@dataclass(frozen=True, slots=True)
class SourceVersion:
    id: str
    kind: str  # page, attachment or story
    title: str  # the key of a story
    url: str
    version: str  # empty for a story

    @property
    def label(self) -> str:
        return f"{self.title} v{self.version}" if self.version else self.title


@dataclass(frozen=True, slots=True)
class SourceEdit:
    author: str  # empty if unknown
    timestamp: float
    version: str


@dataclass(frozen=True, slots=True)
class RequirementChange:
    source: SourceVersion  # as of the last of `edits`
    change: Change
    edits: tuple[SourceEdit, ...]  # oldest first
    texts: frozenset[str]  # every text that its blocks had in the period; for matching, never for display
    stories: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    alert_ids: tuple[int, ...] = ()
    related_stories: tuple[str, ...] = ()  # suspected or weakly linked, and not in `stories`

    @property
    def needs_test(self) -> bool:
        return bool(self.change.new_blocks) and not self.tests


@dataclass(frozen=True, slots=True)
class ReportAlert:
    id: int
    state: str  # as in `AlertRow`
    ticket: str  # empty if unplaced
    source: SourceVersion
    changes: tuple[Change, ...]
    tests: tuple[str, ...]
    new_test_count: int
    opened: float
    closed: float | None = None  # None if active or unknown
    closed_by: str = ""
    closed_how: str = ""  # empty if active
    caused_by: str = ""  # whose edit or `unlink` made the bot withdraw it


@dataclass(frozen=True, slots=True)
class RerunTest:
    test: ReportItem
    kind: RerunKind
    detail: str  # continues the label of `kind`, and quotes nothing
    changes: tuple[tuple[SourceVersion, Change], ...]  # the first is the reason for `kind`
    story: ReportItem | None = None  # the story that `detail` names


@dataclass(frozen=True, slots=True)
class ReportStory:
    story: ReportItem
    defects: tuple[str, ...]  # labels of the checks that it fails
    check: Literal["ready", "reviewed", "wording", "done"]  # ready: reviewed, with all six letters met
    tests: tuple[str, ...]
    has_drafts: bool


@dataclass(frozen=True, slots=True)
class ReportRequirement:
    source: SourceVersion
    section: str
    text: str
    label: str  # `text` for display; a table row has its column names
    stories: tuple[str, ...]
    tests: tuple[str, ...]
    has_drafts: bool
    # Candidates that do not count. Each is empty unless `stories` or `tests`, respectively, is.
    similar_stories: tuple[str, ...]
    similar_tests: tuple[str, ...]
    story_tests: tuple[str, ...]  # the tests of `stories`

    @property
    def has_candidates(self) -> bool:
        return bool(self.similar_stories or self.similar_tests or self.story_tests)


@dataclass(frozen=True, slots=True)
class Caveat:
    text: str
    is_private: bool = False  # it counts items that a ticket's readers may not know of
    prevents_ready: bool = True
    is_routine: bool = False  # every report has it, so the short one omits it


@dataclass(frozen=True, slots=True)
class ReleaseReport:
    project: str
    scope: str
    since: str  # such as "baseline 1.0 (2026-03-01 09:00 UTC)"
    since_timestamp: float
    created: float
    changes: tuple[RequirementChange, ...]
    active_alerts: tuple[ReportAlert, ...]
    closed_alerts: tuple[ReportAlert, ...]
    reruns: tuple[RerunTest, ...]
    stories: tuple[ReportStory, ...]
    requirements: tuple[ReportRequirement, ...]
    caveats: tuple[Caveat, ...]
    has_complete_history: bool
    jira_url: str

    @property
    def stale_tests(self) -> list[RerunTest]:
        return [rerun for rerun in self.reruns if rerun.kind in STALE_KINDS]

    @property
    def unready_stories(self) -> list[ReportStory]:
        return [story for story in self.stories if story.defects]

    @property
    def untested_stories(self) -> list[ReportStory]:
        return [story for story in self.stories if not story.tests]

    @property
    def requirement_gaps(self) -> list[ReportRequirement]:
        return [requirement for requirement in self.requirements if not (requirement.stories and requirement.tests)]

    @property
    def blocker_counts(self) -> dict[str, int]:
        """The non-zero counts of what blocks the release, most serious first."""
        states = [alert.state for alert in self.active_alerts]
        counts = {
            "stale_tests": len(self.stale_tests),
            **{f"{state}_alerts": states.count(state) for state in ("open", "held", "unplaced", "shipped")},
            "untested_changes": sum(change.needs_test for change in self.changes),
            "unready_stories": len(self.unready_stories),
            "untested_stories": len(self.untested_stories),
        }
        return {name: count for name, count in counts.items() if count}

    @property
    def verdict(self) -> Verdict:
        if self.blocker_counts:
            return "blocked"
        return "incomplete" if any(caveat.prevents_ready for caveat in self.caveats) else "ready"
