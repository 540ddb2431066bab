"""Check the language model and the embedding model. Checking a local model downloads it."""

import importlib
import pkgutil
from dataclasses import replace
from pathlib import Path

import agents
from agents.epics.coverage import count_coverage_misses
from agents.impact.decision import count_impact_misses
from agents.qa.controls import count_question_misses
from agents.story.controls import count_story_misses
from agents.trace.judge import count_link_judge_misses
from agents.verification.verifier_call import count_verifier_misses
from bot.setup.checks.result import CheckResult, build_failure
from bot.setup.urls import get_hostname
from config.controls import load_control_sets
from config.directories import get_cache_directory
from config.errors import InputError, ServiceUnavailableError
from config.models import EmbeddingSettings
from connectors.models.language_model import LanguageModel, ModelError, ModelResponseError, ReplySchema

OPENAI_URL = "https://api.openai.com/v1"  # the client's default base URL
CHECK_NAME = "language model"
# By the name of each file in config/controls, the function that sends all its sets and counts the wrong answers.
CONTROL_RUNNERS = {
    "verification": count_verifier_misses,
    "trace": count_link_judge_misses,
    "epics": count_coverage_misses,
    "questions": count_question_misses,
    "impact": count_impact_misses,
    "story": count_story_misses,
}
PROBE_QUESTION = "How many days are in a week?"


class _ProbeReply(ReplySchema):
    days: int


def find_reply_schemas() -> dict[str, type[ReplySchema]]:
    """Return every reply schema that a module of `agents` defines, by module and name."""
    schemas: dict[str, type[ReplySchema]] = {}
    for module in pkgutil.walk_packages(agents.__path__, "agents."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, type) and ReplySchema in value.__mro__[1:]:
                schemas[f"{value.__module__.removeprefix('agents.')}.{value.__name__}"] = value
    return schemas


def check_model_connection(model: LanguageModel) -> CheckResult:
    """Send one short request, bypassing the cache."""
    try:
        host = get_hostname(model.settings.base_url or OPENAI_URL)
        if not model.probe_schema(_ProbeReply):
            raise ModelResponseError("The model's reply did not match a JSON schema with one field")
    except (InputError, ModelError) as error:
        fix = "Check model, llm.base_url and llm.api_key, and that the model can write JSON."
        return replace(build_failure(CHECK_NAME, error), fix=fix)
    served_tokens, configured_tokens = model.served_context_tokens, model.settings.context_tokens
    if served_tokens and served_tokens < configured_tokens:
        detail = f"{host} serves a window of {served_tokens} tokens, but llm.context_tokens is {configured_tokens}."
        fix = f"Restart Ollama with OLLAMA_CONTEXT_LENGTH={configured_tokens}, or lower llm.context_tokens."
        return CheckResult(CHECK_NAME, "failed", detail, fix)
    return CheckResult(CHECK_NAME, "ok", f"{model.settings.name} at {host} gave a typed reply.")


def check_language_model(model: LanguageModel | None) -> CheckResult:
    if model is None:
        return CheckResult(CHECK_NAME, "ok", "None is set; the bot works without one.")
    connection = check_model_connection(model)
    if connection.status != "ok":
        return connection

    def probe_schema(schema: type[ReplySchema]) -> bool | ModelError:
        try:
            return model.probe_schema(schema)
        except ModelError as error:
            return error

    schemas = find_reply_schemas()
    outcomes = dict(zip(schemas, model.map(probe_schema, schemas.values()), strict=True))
    if errors := {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, ModelError)}:
        causes = " ".join(dict.fromkeys(f"{error}." for error in errors.values()))
        detail = f"{len(errors)} of {len(schemas)} reply schemas failed: {', '.join(errors)}. {causes}"
        return CheckResult(
            CHECK_NAME, "failed", detail, "Follow that advice, update the server or choose another model."
        )
    counts = (
        f"The server accepts all {len(schemas)} reply schemas; {sum(map(bool, outcomes.values()))} got a valid example."
    )
    return replace(connection, detail=f"{connection.detail} {counts}")


def check_model_judgement(model: LanguageModel) -> CheckResult:
    """Send all control items, bypassing the cache. A job or command ignores a model that misses one."""
    name = "model judgement"
    model.reads_cache = False
    try:
        miss_counts = dict(
            zip(CONTROL_RUNNERS, model.map(lambda run: run(model), CONTROL_RUNNERS.values()), strict=True)
        )
    except (InputError, ModelError) as error:
        return build_failure(name, error, "Choose a more capable model.")
    totals = {kind: sum(map(len, load_control_sets(kind))) for kind in miss_counts}
    scores = ", ".join(f"{kind} {totals[kind] - misses} of {totals[kind]}" for kind, misses in miss_counts.items())
    if any(miss_counts.values()):
        detail = f"{model.settings.name} is not good enough to be trusted. Known answers that it got right: {scores}."
        return CheckResult(name, "failed", detail, "Choose a more capable model; each job ignores one that misses any.")
    return CheckResult(name, "ok", f"{model.settings.name} can be trusted. It got every known answer right: {scores}.")


def check_embedding_model(settings: EmbeddingSettings) -> CheckResult:
    from connectors.models.embeddings import Embedder

    name = "embedding model"
    try:
        Embedder(settings, Path(":memory:")).embed([PROBE_QUESTION])  # bypasses the embedding cache
    except (InputError, ServiceUnavailableError) as error:
        return build_failure(name, error)
    location = get_hostname(settings.base_url) if settings.base_url else get_cache_directory("models")
    return CheckResult(name, "ok", f"{settings.model} works, from {location}.")
