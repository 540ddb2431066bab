"""The judge model of the grading benchmarks: its options, and one call that grades numbered items."""

import argparse
import sys
from typing import Generic, TypeVar

from pydantic import BaseModel

from benchmarks.harness import SPLITS, BenchmarkContext
from config.models import LanguageModelSettings
from connectors.models.language_model import LanguageModel, ReplySchema
from connectors.models.openai_chat import OpenAIChat

LabelT = TypeVar("LabelT")  # a Literal of the rubric's grades


class Grade(BaseModel, Generic[LabelT]):
    item: int
    grade: LabelT
    reason: str


class Grades(ReplySchema, Generic[LabelT]):
    grades: list[Grade[LabelT]]


def request_grades(judge: LanguageModel, prompt: str, schema: type[Grades], item_count: int) -> list[Grade]:
    """Return the grades of items 1 to `item_count` in order, or exit if the judge omits one twice."""

    def find_problems(reply: Grades) -> list[str]:
        is_complete = sorted(grade.item for grade in reply.grades) == list(range(1, item_count + 1))
        return [] if is_complete else ["give exactly one grade for every item"]

    reply = judge.ask(prompt, schema, purpose="grading", check=find_problems)
    if reply.problems:
        sys.exit("The judge did not grade every item.")
    return sorted(reply.value.grades, key=lambda grade: grade.item)


def add_judge_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--judge", metavar="MODEL", help="the name of the model that grades")
    parser.add_argument("--judge-url", metavar="URL", help="its base URL; default: that of the configured model")
    parser.add_argument("--split", choices=("all", *SPLITS), default="all", help="dev implies --details")
    parser.add_argument("--details", action="store_true", help="print each negative verdict with its reason")


def create_judge(options: argparse.Namespace) -> LanguageModel:
    settings = BenchmarkContext().settings
    llm = settings.language_model or settings.llm
    return create_model(llm.model_copy(update={"name": options.judge, "base_url": options.judge_url or llm.base_url}))


def create_model(settings: LanguageModelSettings) -> LanguageModel:
    return LanguageModel(settings, OpenAIChat(settings))
