"""The agents' reply schemas. config/prompts/story explains their fields."""

from typing import Literal

from pydantic import BaseModel

from agents.story.results import InvestLetter
from agents.verification import DeclaredQuantity
from connectors.models.language_model import ReplySchema


class RaisedFinding(BaseModel):
    check: Literal[
        "spec_conflict",
        "conflict",
        "unique",
        "dependent",
        "inconsistent",
        "too_big",
        "well_formed",
        "ambiguous",
        "missing_benefit",
        "missing_criteria",
        "unmeasurable",
        "solution",
    ]
    quote: str
    evidence: str
    message: str
    candidates: list[int]


class Withdrawal(BaseModel):
    candidate: int
    quote: str


class CalibrationLabel(BaseModel):
    criterion: int
    label: Literal["sound", "conflicting", "untestable"]


class WrittenChange(BaseModel):
    line: int
    text: str
    evidence: str


class OptionalCriterion(BaseModel):
    text: str
    evidence: str


class WrittenStory(BaseModel):
    title: str
    sentence: str
    criteria: list[str]


class StoryAssessment(ReplySchema):
    notes: str
    calibration: list[CalibrationLabel]
    findings: list[RaisedFinding]
    withdrawn: list[Withdrawal]
    met: list[InvestLetter]


class Refinement(StoryAssessment):
    changes: list[WrittenChange]
    questions: list[str]
    quantities: list[DeclaredQuantity]


class CriteriaRefinement(Refinement):
    sound_criteria: list[int]


class StoryRefinement(Refinement):
    split: list[WrittenStory]
    optional_criteria: list[OptionalCriterion]


class RepairedPart(BaseModel):
    part: int
    text: str
    evidence: str


class RepairedParts(ReplySchema):
    parts: list[RepairedPart]
    quantities: list[DeclaredQuantity]
