"""Definition and registry of story checks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agents.story.parsing import Story
from agents.story.results import InvestLetter, StoryCitation, StoryFinding
from agents.story.sentence import SentenceForm
from agents.text.digests import compute_short_id
from config.errors import InputError
from config.settings import Settings
from config.story import StorySettings


@dataclass(frozen=True, slots=True)
class Conventions:
    """A project's settings and usual sentence form for stories."""

    settings: StorySettings
    form: SentenceForm  # from the template, else the most common in the backlog


Finder = Callable[[Story, Conventions], Iterator[StoryFinding]]


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    letter: InvestLetter  # INVEST letter
    label: str
    rank: int  # lower is more important
    # Whether its minor findings concern style; those appear in reports but not in comments.
    is_stylistic: bool = False

    def __post_init__(self) -> None:
        CHECKS[self.name] = self

    def register_finder(self, find: Finder) -> Finder:
        """Register `find` as a check that needs only the story."""
        _FINDERS.append(find)
        return find

    def create_finding(
        self,
        quote: str,
        message: str,
        *,
        about: str = "",
        minor: bool = False,
        exact: bool = False,
        question: str = "",
        source: StoryCitation | None = None,
        tickets: tuple[str, ...] = (),
    ) -> StoryFinding:
        """Create a finding whose id depends only on the check and `about`, so that it is stable across other edits."""
        finding_id = compute_short_id("f", self.name, about.casefold())
        return StoryFinding(
            finding_id, self.name, self.letter, quote, message, minor, question, source, tickets, exact=exact
        )


CHECKS: dict[str, Check] = {}
_FINDERS: list[Finder] = []


def run_standalone_checks(story: Story, conventions: Conventions) -> Iterator[StoryFinding]:
    """Yield the findings that need neither the backlog nor the specification."""
    for find in _FINDERS:
        yield from find(story, conventions)


def require_known_checks(settings: Settings) -> None:
    """Raise InputError for an unknown name in `checks_off`."""
    tables = (settings.story, *(pairing.story for pairing in settings.pairings))
    if unknown := [name for table in tables if table for name in table.checks_off if name not in CHECKS]:
        raise InputError(f"story.checks_off has no check {unknown[0]!r}; the checks are {', '.join(sorted(CHECKS))}.")
