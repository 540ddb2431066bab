"""Scripted replies of the story agents, which pass the control items."""

import re

from agents.story.replies import RepairedParts, StoryAssessment, StoryRefinement
from agents.verification.verifier_call import RequirementVerdicts
from tests.scripted_model import build_verifier_reply, get_control_label

EMPTY_FIELDS = {name: [] for name in (*StoryRefinement.model_fields, "sound_criteria", "parts")} | {"notes": ""}


def build_finding(check, quote, evidence="", message="This is wrong.", candidates=()):
    return {"check": check, "quote": quote, "evidence": evidence, "message": message, "candidates": list(candidates)}


def build_change(text, evidence="", line=0):
    return {"line": line, "text": text, "evidence": evidence}


class ScriptedTeam:
    """A reply function for ScriptedChat. Each attribute holds the fields of one kind of reply."""

    def __init__(self, owner=None, engineer=None, reassessment=None, repair=None, statuses=None):
        self.owner, self.engineer, self.reassessment, self.repair = owner, engineer, reassessment, repair
        self.statuses = statuses

    def __call__(self, prompt, schema):
        if schema is RequirementVerdicts:
            return build_verifier_reply(prompt, self.statuses)
        by_schema = {StoryRefinement: self.owner, StoryAssessment: self.reassessment, RepairedParts: self.repair}
        controls = re.findall(r"^(\d+)\. (.*)", prompt.rpartition("<calibration>\n")[2], re.M)
        labels = [{"criterion": number, "label": get_control_label(text)} for number, text in controls]
        return (
            EMPTY_FIELDS | {"calibration": labels, "met": list("INVEST")} | (by_schema.get(schema, self.engineer) or {})
        )
