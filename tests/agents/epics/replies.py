"""Scripted replies for the coverage and drafting calls."""

import re

from tests.scripted_model import get_control_label

RESERVATION_STORY = {
    "title": "Collect a reserved book",
    "need": "As a member, I want my reserved book kept at the desk",
    "benefit": "so that I can come when it suits me.",
    "criteria": ["The book is kept for 5 days.", "It is kept for 9 days.", "A reminder is sent before it expires."],
}
STATUSES = {"so that I can come": "assumption", "A reminder": "assumption"}


def build_coverage_reply(prompt, covering_phrases):
    """`covering_phrases` maps a phrase of a statement to a phrase of the story that covers it."""
    stories = dict(re.findall(r"Story (\d+)\n<story>\n(.*?)\n</story>", prompt, re.S))
    verdicts = []
    for number, text in re.findall(r"^(\d+)\. (.*)", prompt.partition("<statements>")[2], re.M):
        label = get_control_label(text)
        phrase = "I want" if label == "covered" else next((v for k, v in covering_phrases.items() if k in text), "")
        story = next((key for key in stories if phrase and phrase in stories[key]), 0)
        status = label or ("covered" if story else "uncovered")
        verdicts.append({"statement": number, "status": status, "story": story, "story_quote": phrase})
    return {"verdicts": verdicts}


def build_reply(prompt, result):
    if result.__name__ == "CoverageVerdicts":
        return build_coverage_reply(prompt, {"at most": "borrow books"})
    if result.__name__ == "RepairedParts":
        return {"parts": [{"part": 1, "text": ""}]}
    if result.__name__ != "WrittenStories":
        return "not JSON"
    statements = re.findall(r"^(\d+)\. .*kept at the desk", prompt.partition("<statements>")[2], re.M)
    return {"stories": [RESERVATION_STORY | {"statements": statements}]}
