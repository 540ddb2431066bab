"""The model's claims about numbered lines: their prompt format, their quotes and their verification."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from agents.qa.controls import ControlledReply
from agents.qa.response import Citation, Claim
from agents.qa.statements import Passage, Statement, build_citation, can_quote_together
from agents.verification import DeclaredQuantity, Draft, Verification, find_invented_facts, verify_items
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel, ReplySchema, count_tokens

MAX_PREVIOUS_REQUESTS = 5
MAX_PREVIOUS_REQUEST_CHARS = 300
_LINE_REFERENCE = re.compile(r"\s*\[\d+(?:\s*,\s*\d+)*\]")


class Calculation(BaseModel):
    text: str
    expression: str


class WrittenClaim(BaseModel):
    lines: list[int]
    text: str
    calculations: list[Calculation] = []


class WrittenClaims(ControlledReply):
    claims: list[WrittenClaim]


class CorrectedClaim(ReplySchema):
    claim: WrittenClaim | None


def format_request(label: str, request: str, previous_requests: Sequence[str] = ()) -> str:
    previous = [text[:MAX_PREVIOUS_REQUEST_CHARS] for text in previous_requests[-MAX_PREVIOUS_REQUESTS:]]
    return "\n".join(
        [*(fence_untrusted_text("earlier", text) for text in previous), fence_untrusted_text(label, request)]
    )


def format_location(statement: Statement) -> str:
    return " > ".join(dict.fromkeys(filter(None, (statement.entry.title, *statement.path))))


def format_source(passage: Passage) -> str:
    """Return `passage` with its headings and without line numbers, as the verifier reads it."""
    lines = [format_location(passage[0]), passage[0].lead, *(statement.block.labelled_text for statement in passage)]
    return "\n".join(filter(None, lines))


def format_passage(passage: Passage, first_number: int = 1000) -> str:
    """Return `passage` with numbered lines. The default `first_number` gives an upper bound of its length."""
    lines = [format_location(passage[0]), passage[0].lead]
    for number, statement in enumerate(passage, first_number):
        bullet = f"{'  ' * statement.block.depth}- " if statement.block.kind == "item" else ""
        lines.append(f"[{number}] {bullet}{statement.block.labelled_text}")
    return fence_untrusted_text("passage", "\n".join(filter(None, lines)))


def render_claim_rules(model: LanguageModel) -> str:
    language = model.settings.language or "the language of the request, even if the passages are in another"
    return model.prompts.render("documents/claims", language=language)


def format_dropped_note(count: int) -> tuple[str, ...]:
    return (f"Left out: {count} of the model's statements, which the documents do not bear out.",) if count else ()


@dataclass(frozen=True, slots=True)
class VerifiedClaims:
    claims: tuple[Claim, ...]
    dropped_count: int


class NumberedPassages:
    """The passages of one prompt. A model cites line numbers, so every quote is the document's own whole statement."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self.lines: dict[int, Statement] = {}
        self._passages_by_line: dict[int, Passage] = {}
        self.formatted_passages: list[str] = []
        for passage in passages:
            self.formatted_passages.append(format_passage(passage, len(self.lines) + 1))
            for number, statement in enumerate(passage, len(self.lines) + 1):
                self.lines[number], self._passages_by_line[number] = statement, passage

    @property
    def text(self) -> str:
        return "\n".join(self.formatted_passages)

    @property
    def documents(self) -> frozenset[str]:
        return frozenset(passage[0].entry.id for passage in self.passages)

    def verify_claims(
        self, model: LanguageModel, claims: Sequence[WrittenClaim], request: str, user_texts: Sequence[str] = ()
    ) -> VerifiedClaims:
        """Verify `claims`, with one repair.

        `request` must stand alone. If a model reworded it, `user_texts` are the originals, which alone supply facts.
        """
        verifications = verify_items(
            model,
            claims,
            lambda claim: self._create_draft(claim, request, user_texts or [request]),
            requirement=model.prompts.render("documents/requirement"),
            repair=lambda failures: model.map(lambda failure: self._repair_claim(model, failure, request), failures),
        )
        accepted = [
            Claim(_get_text(entry.item), self._cite_lines(entry.item.lines), is_assumption=entry.status == "assumption")
            for entry in verifications
            if entry.is_accepted
        ]
        return VerifiedClaims(tuple(dict.fromkeys(accepted)), len(claims) - len(accepted))

    def _create_draft(self, claim: WrittenClaim, request: str, user_texts: Sequence[str]) -> Draft:
        text = _get_text(claim)
        if not (text and claim.lines and self.lines.keys() >= set(claim.lines)):
            return Draft(text, (), ("write a text, and cite only lines that exist",))
        quotes = [format_source([self.lines[number]]) for number in claim.lines]
        declared = [
            DeclaredQuantity(text=entry.text, kind="calculation", expression=entry.expression)
            for entry in claim.calculations
        ]
        # The verifier reads whole passages, because an exception is often next to the quoted rule.
        sources = dict.fromkeys(format_source(self._passages_by_line[number]) for number in claim.lines)
        problems = find_invented_facts(text, [*quotes, *user_texts], declared)
        return Draft(f"Request: {request}\nReply: {text}", tuple(sources), problems)

    def _repair_claim(
        self, model: LanguageModel, failure: Verification[WrittenClaim], request: str
    ) -> WrittenClaim | None:
        cited_passages = [self._passages_by_line.get(number) for number in failure.item.lines]
        texts = [
            text
            for passage, text in zip(self.passages, self.formatted_passages, strict=True)
            if passage in cited_passages
        ]
        prompt = model.prompts.render(
            "documents/correct",
            passages="\n".join(texts),
            request=fence_untrusted_text("request", request),
            claim=fence_untrusted_text("claim", failure.item.model_dump_json()),
            problem=fence_untrusted_text("problem", failure.reason),
            rules=render_claim_rules(model),
        )
        if not texts or count_tokens(prompt) > model.max_prompt_tokens:
            return None
        return model.ask(prompt, CorrectedClaim, purpose="repair").value.claim

    def _cite_lines(self, numbers: Sequence[int]) -> tuple[Citation, ...]:
        """Return the citations of the lines `numbers`, with adjacent lines of a paragraph or list as one quote."""
        groups: list[list[Statement]] = []
        for number in sorted(set(numbers)):
            is_adjacent = number - 1 in numbers and self._passages_by_line[number - 1] is self._passages_by_line[number]
            if is_adjacent and can_quote_together([*groups[-1], self.lines[number]]):
                groups[-1].append(self.lines[number])
            else:
                groups.append([self.lines[number]])
        return tuple(map(build_citation, groups))


def _get_text(claim: WrittenClaim) -> str:
    return _LINE_REFERENCE.sub("", claim.text).strip()
