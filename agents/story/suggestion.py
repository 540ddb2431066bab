"""The suggestion without a model: exact corrections, the author's own sentences as a split, and related reading."""

from collections.abc import Sequence

from agents.story.checks.contradictions import Contradiction
from agents.story.draft import MAX_TITLE_CHARACTERS, LineChange, build_rewrite, list_editable_lines
from agents.story.parsing import Story, StoryLine
from agents.story.results import Rewrite, SplitStory, StoryCitation, StoryFinding
from agents.story.specification import Specification
from agents.text.credentials import MASK
from agents.text.excerpts import truncate_words
from config.story import StorySettings

MIN_RELATED_SCORE = 0.6  # subject similarity score; below it a statement shares only the story's domain
MAX_RELATED_STATEMENTS = 2
MAX_TITLE_WORDS = 10


def build_rule_rewrite(
    story: Story, settings: StorySettings, findings: Sequence[StoryFinding], contradictions: Sequence[Contradiction]
) -> Rewrite | None:
    defects = [finding for finding in findings if finding.is_worth_a_comment]
    defect_ids = {finding.id for finding in defects}
    changes = _correct_quantities(story, [entry for entry in contradictions if entry.finding.id in defect_ids])
    split = []
    if story.sentence and story.other_sentences and any(finding.check == "atomic" for finding in defects):
        split = [
            SplitStory(truncate_words(sentence.need, MAX_TITLE_WORDS), sentence.text)
            for sentence in dict.fromkeys((story.sentence, *story.other_sentences))
        ]
    if any(MASK in part.sentence for part in split):
        split = []
    return build_rewrite(story, settings, changes, [finding.question for finding in defects if finding.question], split)


def find_related_reading(story: Story, specification: Specification) -> tuple[StoryCitation, ...]:
    return tuple(
        statement.citation
        for score, statement in specification.rank_statements([story.subject])[0][:MAX_RELATED_STATEMENTS]
        if score >= MIN_RELATED_SCORE and statement.is_quotable
    )


def _correct_quantities(story: Story, contradictions: Sequence[Contradiction]) -> list[LineChange]:
    """Replace quantities with the specification's, from right to left so that offsets stay valid."""
    editable_lines = set(list_editable_lines(story) if contradictions else ())
    changes: dict[StoryLine, LineChange] = {}
    for entry in sorted(contradictions, key=lambda entry: (entry.line.number, -entry.value.start)):
        old_text = changes[entry.line].text if entry.line in changes else entry.line.text
        text = old_text[: entry.value.start] + entry.correction + old_text[entry.value.end :]
        fits_field = entry.line.field != "title" or len(text) <= MAX_TITLE_CHARACTERS
        if entry.correction and entry.line in editable_lines and fits_field:
            changes[entry.line] = LineChange(entry.line, text, entry.finding.source)
    return list(changes.values())
