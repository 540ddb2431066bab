"""Builds story review messages."""

from collections.abc import Sequence

from agents.story.checks import CHECKS
from agents.story.results import INVEST_LETTERS, Review, Rewrite, SplitStory, StoryCitation, StoryFinding
from agents.text.excerpts import truncate_characters, truncate_words
from bot.messages.counts import format_count
from bot.messages.story_preview import build_preview_parts, build_section, build_source_link, join_lines
from bot.messages.translation import Translator, get_translator
from connectors.message import (
    Heading,
    ItemList,
    Line,
    Message,
    MessageBlock,
    make_bold,
    make_code,
    make_italic,
    make_line,
    make_paragraph,
)

MAX_FINDINGS_SHOWN = 4  # fills one screen together with the suggestion
MAX_QUOTE_CHARACTERS = 300
MAX_SUMMARY_WORDS = 6
NO_RULE_DEFECTS = "no defects found by the rules"
_WHOLE_STORY_CHECKS = ("too_big", "unique")
# A model gives these checks a wider meaning than the rules do.
_MODEL_LABELS = {"missing_criteria": "missing criteria", "well_formed": "unclear request"}


def build_review_message(review: Review) -> Message:
    """Build the review comment for the ticket: the gravest finding first, then the resulting story."""
    findings, translate = _get_reportable_findings(review), get_translator(review.language)
    shown = findings[:MAX_FINDINGS_SHOWN]
    lines = tuple(build_finding_line(finding, translate) for finding in shown)
    parts: list[MessageBlock] = [Heading(translate("Story review"))]
    parts += [ItemList(lines)] if lines[1:] else map(make_paragraph, lines)
    if remaining_findings := findings[len(shown) :]:
        names = ", ".join(dict.fromkeys(map(_summarize_finding, remaining_findings)))
        parts.append(make_paragraph(make_italic(f"{format_count(len(remaining_findings), 'more finding')}: {names}.")))
    parts += build_suggestion_parts(review)
    parts += [make_paragraph(make_italic(note)) for note in review.notes]
    commands = _build_command_line(review, shown, translate)
    return (*parts, make_paragraph(commands)) if commands else tuple(parts)


def build_passed_message(review: Review) -> Message:
    """Build the reply to a review request for a story that earns no comment."""
    common_defects = (finding for finding in review.findings if finding.common and not finding.minor)
    lines = tuple(map(build_finding_line, [*_get_reportable_findings(review), *common_defects][:MAX_FINDINGS_SHOWN]))
    outcome = make_paragraph(_describe_outcome(review))
    return (outcome, *[ItemList(lines)] * bool(lines), *build_suggestion_parts(review))


def build_resolved_message(review: Review) -> Message:
    return (make_paragraph(_describe_outcome(review)),)


def build_verdict_line(review: Review) -> Line:
    groups = [
        make_line(make_bold(f"{verdict.capitalize()}:"), " ", ", ".join(names), ". ")
        for verdict in ("not met", "met", "not assessed")
        if (names := [name for letter, name in INVEST_LETTERS.items() if review.verdict[letter] == verdict])
    ]
    return make_line(*groups)


def get_check_label(finding: StoryFinding) -> str:
    if finding.by_model and finding.check in _MODEL_LABELS:
        return _MODEL_LABELS[finding.check]
    return "may contradict the specification" if finding.suspect else CHECKS[finding.check].label


def build_finding_line(finding: StoryFinding, translate: Translator = str) -> Line:
    label = translate(get_check_label(finding))
    name = f"Hint, {label}" if finding.minor else label[:1].upper() + label[1:]
    name += ", as in most of the backlog" if finding.common else ""
    # The quote of a model's finding about the whole story only proves that the model has read it.
    words = "" if finding.by_model and finding.check in _WHOLE_STORY_CHECKS else finding.offending_words
    quote = f"“{truncate_characters(words, MAX_QUOTE_CHARACTERS)}” – " * bool(words)
    return make_line(make_bold(f"{name}:"), " ", quote, finding.message, _build_evidence(finding.source, translate))


def build_suggestion_parts(review: Review) -> list[MessageBlock]:
    """Show the resulting story, the split, the related passages and the questions."""
    rewrite, translate = review.rewrite or Rewrite("", "", ""), get_translator(review.language)
    stories = rewrite.split_stories or [SplitStory("", sentence) for sentence in rewrite.split]
    wording = [
        *build_preview_parts(rewrite, translate),
        *_build_split_parts(stories, translate),
        *build_section(
            translate("Optional criteria, to confirm"),
            [make_line(entry.text, _build_link(entry.source, translate)) for entry in review.optional_criteria],
        ),
        *build_section("Related reading", [_build_evidence(citation, translate)[1:] for citation in review.related]),
    ]
    questions = [
        *build_section(translate("Questions"), list(map(make_line, rewrite.questions)), ordered=True),
        *build_section(translate("Optional questions"), list(map(make_line, review.optional_questions))),
    ]
    return [*wording, *questions]


def _summarize_finding(finding: StoryFinding) -> str:
    words = truncate_words(finding.offending_words, MAX_SUMMARY_WORDS)
    return f"{get_check_label(finding)} (“{words}”)" if words else get_check_label(finding)


def _describe_outcome(review: Review) -> str:
    if review.is_refused:
        return " ".join(review.notes)
    if review.is_ready:
        outcome = "ready, all six INVEST letters are met"
    elif any(finding.common and not finding.minor for finding in review.findings):
        outcome = "the rules found only defects that most of this backlog shares"
    else:
        outcome = "no open findings" if review.input_digest else NO_RULE_DEFECTS
    translate = get_translator(review.language)
    return f"{translate('Story review')}: {translate(outcome)}."


def _build_split_parts(stories: Sequence[SplitStory], translate: Translator) -> list[MessageBlock]:
    parts: list[MessageBlock] = [make_paragraph(make_bold(translate("Suggested split")))] if stories else []
    for number, story in enumerate(stories, 1):
        label = make_bold(f"{number}. {story.title}:" if story.criteria else f"{number}.")
        marker = make_line(" (", make_italic(translate("to confirm")), ")") if story.is_assumption else ()
        parts.append(make_paragraph(label, " ", story.sentence, marker))
        if story.criteria:
            parts.append(ItemList(tuple(map(make_line, story.criteria))))
    return parts


def _build_command_line(review: Review, shown: list[StoryFinding], translate: Translator) -> Line:
    rewrite, commands = review.rewrite or Rewrite("", "", ""), []
    assumption_ids = " ".join(assumption.id for assumption in rewrite.assumptions)
    if rewrite.edits or assumption_ids:
        command = f"storytrace apply {rewrite.id}" + f" {assumption_ids}" * (not rewrite.edits)
        addition = make_line(f" ({translate('to confirm, add')} ", make_code(assumption_ids), ")")
        explanation = make_line(
            f" {translate('updates the ticket')}", addition if rewrite.edits and assumption_ids else ()
        )
        commands.append(make_line(make_code(command), explanation))
    if story_ids := " ".join(story.id for story in rewrite.split_stories):
        commands.append(make_line(make_code(f"storytrace apply {story_ids}"), f" {translate('creates the split')}"))
    if review.input_digest:
        commands.append(make_line(make_code("storytrace refine ANSWER")))
    if finding_ids := " ".join(finding.id for finding in shown):  # in the order of the findings
        commands.append(make_line(make_code(f"storytrace dismiss {finding_ids}")))
    return join_lines(commands, " · ")


def _get_reportable_findings(review: Review) -> list[StoryFinding]:
    """Return the findings for a comment. Those of style, and those that the backlog shares, are for reports."""
    return [
        finding
        for finding in review.findings
        if not (finding.common or (finding.minor and CHECKS[finding.check].is_stylistic))
    ]


def _build_evidence(source: StoryCitation | None, translate: Translator) -> Line:
    quote = truncate_characters(source.quote, MAX_QUOTE_CHARACTERS) if source else ""
    return make_line(make_line(" ", make_italic(f"“{quote}”")) if quote else "", _build_link(source, translate))


def _build_link(source: StoryCitation | None, translate: Translator) -> Line:
    return make_line(" (", build_source_link(source, translate), ")") if source and source.kind != "story" else ()
