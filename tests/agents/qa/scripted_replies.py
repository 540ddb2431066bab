"""Scripted replies for the question agents that pass the control questions and cite lines by their text."""

import re

from tests.scripted_model import create_verified_model, get_control_label


def answer_controls(prompt):
    questions = re.findall(r"^Q(\d+)\. (.*)$", prompt, re.MULTILINE)
    return {"control_answers": [{"question": number, "answer": get_control_label(text)} for number, text in questions]}


def find_lines(prompt, *parts):
    """Return the numbers of the prompt's lines that contain one of `parts`."""
    lines = re.findall(r"^\[(\d+)\] (.*)$", prompt, re.MULTILINE)
    return [int(number) for number, text in lines if any(part in text for part in parts)]


def reply_with(*claims, **fields):
    """Return a reply that fits every schema. A claim is (text, parts of its lines) with optional calculations."""

    def build_reply(prompt, _):
        written = [
            {"text": text, "lines": find_lines(prompt, *parts), "calculations": calculations}
            for text, parts, *calculations in claims
        ]
        defaults = {"question": "", "tasks": [], "verdicts": [], "requirements": [], "summary": "", "claim": None}
        values = {name: value(prompt) if callable(value) else value for name, value in fields.items()}
        return defaults | answer_controls(prompt) | {"claims": written} | values

    return build_reply


def create_answering_model(*claims, statuses=None, **fields):
    return create_verified_model(reply_with(*claims, **fields), statuses=statuses)
