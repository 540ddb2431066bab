"""Finds the parts that a story leaves out. The backlog counts them, to tell a team's habit from a defect."""

from agents.story.parsing import Story, StoryLine
from agents.story.vocabulary import get_phrase_list

MIN_DESCRIPTION_WORDS = 25  # about two sentences, which may state in prose what the rules look for


def find_omissions(story: Story) -> frozenset[str]:
    """Return the names of the checks that report the missing parts of `story`."""
    is_missing = {
        "well_formed": not (story.sentence and story.sentence.role),
        "missing_benefit": not has_benefit(story),
        "missing_criteria": not story.criteria,
    }
    return frozenset(name for name, missing in is_missing.items() if missing)


def has_benefit(story: Story) -> bool:
    """Return whether the story sentence or the description gives a reason."""
    if story.sentence and story.sentence.benefit:
        return True
    lines = list_description_lines(story)
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if line.kind == "heading" or line.text.endswith(":"):
            if get_phrase_list("benefit_headings").search(line.text) and following and following.kind != "heading":
                return True
        elif get_phrase_list("benefit_cues").search(line.text):
            return True
    return False


def has_long_description(story: Story) -> bool:
    lines = (line for line in list_description_lines(story) if line.kind not in ("code", "heading"))
    return sum(len(line.text.split()) for line in lines) >= MIN_DESCRIPTION_WORDS


def has_own_content(story: Story) -> bool:
    """Return whether the ticket says enough to do without a story sentence."""
    return bool(story.criteria) or has_list(story) or has_long_description(story)


def has_list(story: Story) -> bool:
    return sum(line.kind in ("item", "row") for line in story.lines) > 1


def list_description_lines(story: Story) -> list[StoryLine]:
    """Return the lines of the description that are neither the story sentence nor a criterion."""
    excluded = {*story.sentence_lines, *(line for criterion in story.criteria for line in criterion.lines)}
    return [line for line in story.lines if line.field == "description" and line not in excluded]
