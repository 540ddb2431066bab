"""A scripted model for the impact agent, which passes the controls."""

import re

from agents.impact.decision import ImpactDecision
from tests.scripted_model import create_verified_model, get_control_label


def parse_items(prompt):
    """Return the item texts of a decision prompt by id."""
    return {int(number): text for number, _, text in re.findall(r"(\d+) <(ticket|test)>\n(.*?)\n</\2>", prompt, re.S)}


def build_decision(prompt, quotes, **fields):
    """Return a decision that finds each item with one of `quotes` affected by the first change."""
    control_change = len(re.findall(r"\d+ <change>\n", prompt))
    affected = [
        {"item": number, "change": control_change if get_control_label(text) == "affected" else 1, "quote": quote}
        for number, text in parse_items(prompt).items()
        for quote in ([text] if get_control_label(text) == "affected" else [q for q in quotes if q in text][:1])
    ]
    return {"affected": affected, "same_meaning": [], "untested": []} | fields


def build_rewrites(prompt, replacements, **fields):
    """Return rewrites that apply the (old, new) pairs of `replacements` to every line of every item."""
    items = []
    for number, text in re.findall(r"Item (\d+), [^\n]*\n<\w+>\n(.*?)\n</", prompt, re.S):
        lines = [
            {"line": int(line), "text": line_text.replace(old, new)}
            for line, line_text in re.findall(r"(\d+) \([^)]*\) (.*)", text)
            for old, new in replacements.items()
            if old in line_text
        ]
        items.append({"item": int(number), "why": "It is outdated.", "lines": lines} | fields)
    return {"items": items, "new_tests": []}


def create_impact_model(replacements, *, decision=None, rewrite=None, new_tests=(), **options):
    """Return a model and its chat. It finds the keys of `replacements` affected, and writes their values."""

    def reply(prompt, result):
        if result is ImpactDecision:
            return build_decision(prompt, replacements, **decision or {})
        return build_rewrites(prompt, replacements, **rewrite or {}) | {"new_tests": list(new_tests)}

    return create_verified_model(reply, **options)
