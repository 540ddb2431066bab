"""What a story's owners have told the bot, and the review that they responded to."""

from dataclasses import dataclass

from agents.story.results import Review


@dataclass(frozen=True, slots=True)
class Dismissal:
    """A dismissed finding. It holds no text but the story's own."""

    check: str
    quote: str
    by_model: bool = False
    tickets: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class OwnerAnswer:
    id: str
    text: str
    suggestion: str = ""  # the suggestion and questions that `text` responds to
    sources: tuple[str, ...] = ()  # ids of the documents behind `suggestion`
    tickets: tuple[str, ...] = ()  # keys of the tickets behind `suggestion`
    is_new: bool = True  # no suggestion has taken it into account yet


@dataclass(frozen=True, slots=True)
class Conversation:
    dismissals: tuple[Dismissal, ...] = ()
    answers: tuple[OwnerAnswer, ...] = ()
    applied_digest: str = ""  # of the text that `apply` wrote, until that text is reviewed


@dataclass(frozen=True, slots=True)
class ReviewHistory:
    conversation: Conversation = Conversation()
    previous: Review | None = None
    is_applied: bool = False  # the story is as `apply` wrote it from `previous`
