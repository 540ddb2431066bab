"""Translates scenarios, keeping the original of any text whose values, labels or meaning were changed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from agents.scenarios.records import Scenario
from agents.scenarios.translation_checks import restore_number_formats, validate_translation
from agents.verification import Draft, Verification, verify_items
from config.prompts import fence_untrusted_text
from config.words import load_word_lists
from connectors.models.language_model import LanguageModel, ReplySchema


class Translation(BaseModel):
    number: int
    text: str


class Translations(ReplySchema):
    lines: list[Translation]


def is_language(name: str, language: str) -> bool:
    """Return whether `name`, such as "de-AT" or "Deutsch", denotes the detected `language`."""
    names = load_word_lists("scenarios_languages").get(language, {}).get("names", [])
    return re.split("[-_]", name.strip().casefold())[0] in names


def translate_scenarios(
    scenarios: Sequence[Scenario], language: str, model: LanguageModel
) -> tuple[list[Scenario], int]:
    """Return `scenarios` in `language` and the count of texts left untranslated. Quotes are not translated."""
    texts = dict.fromkeys(
        (text for scenario in scenarios for text in _get_texts(scenario) if any(map(str.isalpha, text))), ""
    )

    def create_draft(pair: tuple[str, str]) -> Draft:
        original, translation = pair
        problem = validate_translation(translation, original)
        return Draft(translation, (original,), (problem,) if problem else ())

    def repair(failures: list[Verification[tuple[str, str]]]) -> list[tuple[str, str]]:
        return _request_translations({entry.item[0]: entry.reason for entry in failures}, language, model)

    verifications = verify_items(
        model,
        _request_translations(texts, language, model),
        create_draft,
        requirement=model.prompts.render("scenarios/translation_requirement"),
        repair=repair,
    )
    translation_by_text = dict(entry.item for entry in verifications if entry.status == "supported")
    translated = [_apply_translations(scenario, translation_by_text) for scenario in scenarios]
    return translated, len(texts) - len(translation_by_text)


def _get_texts(scenario: Scenario) -> list[str]:
    steps = (text for step in scenario.steps for text in (step.action, step.data, step.expected))
    return [scenario.title, scenario.to_confirm, *scenario.preconditions, *steps]


def _apply_translations(scenario: Scenario, translation_by_text: dict[str, str]) -> Scenario:
    def get_translation(text: str) -> str:
        return translation_by_text.get(text, text)

    steps = (
        replace(
            step,
            action=get_translation(step.action),
            data=get_translation(step.data),
            expected=get_translation(step.expected),
        )
        for step in scenario.steps
    )
    return replace(
        scenario,
        title=get_translation(scenario.title),
        preconditions=tuple(map(get_translation, scenario.preconditions)),
        steps=tuple(steps),
        to_confirm=get_translation(scenario.to_confirm),
    )


def _request_translations(problems: dict[str, str], language: str, model: LanguageModel) -> list[tuple[str, str]]:
    """Return (text, translation) for each key of `problems`, whose value says why an earlier translation failed."""

    def translate_batch(texts: list[str]) -> list[tuple[str, str]]:
        lines = fence_untrusted_text("lines", "\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1)))
        prompt = model.prompts.render("scenarios/translate", language=language, lines=lines)
        findings = "\n".join(f"{number}. {problems[text]}" for number, text in enumerate(texts, 1) if problems[text])
        if findings:
            prompt += "\n\n" + model.prompts.render(
                "scenarios/translation_repair", findings=fence_untrusted_text("findings", findings)
            )
        reply = model.ask(prompt, Translations, purpose="translation").value
        translations = {line.number: line.text.strip() for line in reply.lines}
        return [
            (text, restore_number_formats(translations.get(number, ""), text)) for number, text in enumerate(texts, 1)
        ]

    instructions = model.prompts.render("scenarios/translate", language=language, lines="")
    # A translation with its JSON can be 1.5 times as long as the text; the reply has half the prompt's token budget.
    batches = model.split_into_batches(
        problems, lambda text: 3 * f"{text} 000." + problems[text], instructions, rewrites=True
    )
    return [pair for pairs in model.map(translate_batch, batches) for pair in pairs]
