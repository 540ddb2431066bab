"""A fake model with scripted replies, for testing integration and guards, never output quality."""

import json
import re

from agents.verification.verifier_call import DraftVerdicts, RequirementVerdicts
from config.controls import CONTROL_DIRECTORY, load_control_sets
from config.models import LanguageModelSettings
from connectors.models.language_model import ChatReply, LanguageModel, count_tokens


class ScriptedChat:
    """Each reply is a dict, a string, a Reply, an exception, or a function of (prompt, result type) that gives one.

    The last reply repeats.
    """

    def __init__(self, *replies):
        self.replies = list(replies)
        self.prompts = []

    def __call__(self, model, messages, result, limit):
        prompt = "\n".join(str(message["content"]) for message in messages)
        self.prompts.append(prompt)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if callable(reply):
            reply = reply(prompt, result)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, ChatReply):
            return reply
        text = reply if isinstance(reply, str) else json.dumps(reply)
        return ChatReply(text, count_tokens(prompt), count_tokens(text))


def create_scripted_model(*replies, **settings):
    """Return the model and its ScriptedChat, whose `prompts` records every prompt."""
    chat = ScriptedChat(*replies)
    return LanguageModel(LanguageModelSettings(name="scripted", **settings), chat), chat


def get_control_label(text):
    """Return the expected label if `text` contains a control item of any kind, or None. For scripting a decision."""
    controls = (
        control
        for path in CONTROL_DIRECTORY.glob("*.toml")
        for control_set in load_control_sets(path.stem)
        for control in control_set
    )
    return next((control.expected_label for control in controls if control.text in text), None)


def parse_drafts(prompt):
    """Return the draft texts of a verifier prompt by id."""
    drafts = re.findall(r"Draft (\d+), sources: [^\n]*\n<draft>\n(.*?)\n</draft>", prompt, re.S)
    return {int(draft_id): text for draft_id, text in drafts}


def build_verifier_reply(prompt, statuses=None):
    """Return a verifier reply that passes the controls. `statuses` is as in `create_verified_model`."""
    verdicts = []
    for draft_id, text in parse_drafts(prompt).items():
        scripted = next((status for part, status in (statuses or {}).items() if part in text), "supported")
        status = get_control_label(text) or scripted
        if status == "invalid":
            verdicts.append(
                {"draft": draft_id, "status": "supported", "reason": "", "violation": "Scripted violation."}
            )
        elif status != "unverified":
            verdicts.append({"draft": draft_id, "status": status, "reason": "Scripted reason.", "violation": ""})
    return {"verdicts": verdicts}


def build_link_judge_reply(prompt, is_linked):
    """Return a link judge's reply that passes the controls, and judges real pairs with `is_linked(source, target)`."""
    sources = dict(re.findall(r"Source (\d+)\n<source>\n(.*?)\n</source>", prompt, re.S))
    verdicts = []
    for item_id, candidates, text in re.findall(r"Item (\d+), candidates: (.*?)\n<item>\n(.*?)\n</item>", prompt, re.S):
        label = get_control_label(text)
        linked = [
            source_id
            for source_id in candidates.split(", ")
            if (label == "linked" if label else is_linked(sources[source_id], text))
        ]
        verdicts.append({"item": item_id, "linked": linked, "unsure": [], "search": ""})
    return {"verdicts": verdicts}


def create_verified_model(*replies, statuses=None, **settings):
    """Like `create_scripted_model`, but verifier calls pass their controls and use up none of `replies`.

    `statuses` maps a substring of a draft to its status, such as {"4 times": "contradicted"}. The rest is supported.
    """
    other_calls = ScriptedChat(*replies)

    def reply(prompt, result):
        if result in (DraftVerdicts, RequirementVerdicts):
            return build_verifier_reply(prompt, statuses)
        return other_calls("scripted", [{"content": prompt}], result, 0)

    return create_scripted_model(reply, **settings)
