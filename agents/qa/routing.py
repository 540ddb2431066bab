"""Routes a request to the agents: with the model if there is one, otherwise by cues in its wording."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, Field

from agents.qa.answering import answer_question
from agents.qa.claims import format_request
from agents.qa.controls import ControlledReply, ask_with_controls
from agents.qa.history import find_history
from agents.qa.reading import read_documents
from agents.qa.response import AgentName, Response, StatusCallback, ignore_status
from agents.qa.search import search_documents
from agents.qa.wording import TASK_CUES, extract_topic, has_cue, is_question
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.text.credentials import mask_credentials
from agents.verification import run_with_fallback
from config.errors import InputError
from connectors.models.language_model import LanguageModel

MAX_REQUEST_CHARS = 2000
MAX_SEARCH_RESULTS = 8

_AGENT_BY_CUE: dict[str, AgentName] = {
    "history": "history",
    "summary": "reading",
    "chapter": "reading",
    "search": "search",
}


class Task(BaseModel):
    agent: AgentName
    topic: str = Field(
        description="Only the subject, or the title or number of the document or chapter, without words such as "
        "page or chapter. Empty if it is the whole page that the user is on."
    )


class Tasks(ControlledReply):
    tasks: list[Task]


def route_request(
    request: str,
    retriever: AuthorizedRetriever,
    model: LanguageModel | None,
    previous_requests: Sequence[str] = (),
    report_status: StatusCallback = ignore_status,
) -> Response:
    """Run the agents that `request` needs; `previous_requests` is ordered oldest first."""
    request = validate_request(request)
    previous_requests = [mask_credentials(text[:MAX_REQUEST_CHARS]) for text in previous_requests]
    report_status("Reading the request")
    routing = run_with_fallback(model, lambda model: _select_tasks(request, previous_requests, model))
    model = None if routing.notes else model

    def run_task(task: Task) -> Response:
        report_status("Searching the pages")
        if task.agent == "answer":
            return answer_question(request, retriever, model, previous_requests, report_status)
        if task.agent == "reading":
            return read_documents(
                request, retriever, model, report_status, topic=task.topic, previous_requests=previous_requests
            )
        if task.agent == "history":
            report_status("Comparing versions")
            return find_history(request, retriever, model, task.topic, previous_requests)
        return search_documents(task.topic or request, retriever, model, MAX_SEARCH_RESULTS)

    tasks = routing.value or [Task(agent="answer", topic="")]
    responses = model.map(run_task, tasks) if model else list(map(run_task, tasks))
    if not routing.value and not responses[0].answered:  # keywords without an answer are a search query
        search_response = run_task(Task(agent="search", topic=""))
        responses = [search_response] if search_response.answered else responses
    return _merge_responses([*responses, Response((), notes=routing.notes, model_pending=routing.model_pending)])


def validate_request(request: str) -> str:
    """Return `request` as one line, with credentials masked."""
    if len(request) > MAX_REQUEST_CHARS:
        raise InputError(f"The request is longer than {MAX_REQUEST_CHARS} characters. Ask one thing at a time.")
    if not any(map(str.isalnum, request)):
        raise InputError("The request is empty. Type a question, or what to look for.")
    return mask_credentials(" ".join(request.split()))


def _select_tasks(request: str, previous_requests: Sequence[str], model: LanguageModel | None) -> list[Task]:
    if model:
        prompt = model.prompts.render(
            "documents/delegate", request=format_request("request", request, previous_requests)
        )
        if tasks := ask_with_controls(model, prompt, Tasks, "delegate").tasks:
            return list({task.agent: task for task in tasks}.values())
    agents = list(dict.fromkeys(_AGENT_BY_CUE[name] for name, cues in TASK_CUES.items() if cues.search(request)))
    # A follow-up such as "Who changed that?" takes its topic from the previous request.
    requests = [request] if has_cue("this_document", request) else [request, *reversed(previous_requests)]
    topic = next(filter(None, map(extract_topic, requests)), "")
    return [
        Task(agent=agent, topic=extract_topic(request) if agent == "reading" else topic)
        for agent in agents or (["answer"] if is_question(request) else [])
    ]


def _merge_responses(responses: Sequence[Response]) -> Response:
    merged = responses[0]
    for response in responses[1:]:
        merged = replace(
            merged,
            tasks=merged.tasks + response.tasks,
            claims=tuple(dict.fromkeys(merged.claims + response.claims)),
            sources_disagree=merged.sources_disagree or response.sources_disagree,
            results=merged.results + response.results,
            history=merged.history + response.history,
            summary=merged.summary or response.summary,
            related=merged.related or response.related,
            prompt_documents=merged.prompt_documents | response.prompt_documents,
            notes=tuple(dict.fromkeys(merged.notes + response.notes)),
            model_pending=merged.model_pending or response.model_pending,
        )
    return merged
