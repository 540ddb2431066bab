"""Input above a limit is refused or left out with a note."""

from agents.story.parsing import MAX_STORY_CHARACTERS
from bot.messages.review import NO_RULE_DEFECTS, build_passed_message
from bot.reports.backlog import build_backlog_summary
from connectors.markup.render.text import to_text


def test_a_story_above_the_size_limit_is_refused_and_not_called_free_of_defects(reviewer):
    review = reviewer.review("word " * (MAX_STORY_CHARACTERS // 4))
    assert not review.findings and set(review.verdict.values()) == {"not assessed"}
    assert f"{MAX_STORY_CHARACTERS:,}" in to_text(build_passed_message(review))
    assert NO_RULE_DEFECTS not in to_text(build_backlog_summary([(reviewer.create_ticket(""), review)])).lower()


def test_quantities_that_were_not_compared_are_counted_in_a_note(reviewer):
    review = reviewer.review("The fee is 3 euros, " * 150, context={"documents": [reviewer.rules]})
    assert any(note.startswith("150 ") for note in review.notes)
