"""Resolves an argument to pages or a chapter. Each word must be part of the name, so a sentence resolves to nothing."""

from rapidfuzz import fuzz

from agents.scenarios.chapters import MIN_TYPO_SCORE, retrieve_chapter
from agents.text.words import detect_language, split_words, stem_word
from bot.commands.registry import CommandRefusedError, CommandRequest
from bot.comments.disclosure import cite_sources
from bot.core.page_retrieval import build_project_retriever, filter_unrestricted_pages, load_pages
from config.errors import InputError
from config.words import load_word_lists
from connectors.document import Document

MAX_SEARCH_RESULTS = 8
# Such as "for the chapter".
_FILLER_WORDS = frozenset(load_word_lists("scenarios")["request"].split())


def find_named_pages(request: CommandRequest) -> list[str]:
    """Return the ids of the unrestricted pages whose URL or id is in the argument."""
    ids = [*filter(None, _get_url_page_ids(request)), *split_words(_remove_urls(request.argument))]
    return sorted(filter_unrestricted_pages(request.context.services, request.thread.pairing, ids))


def is_page_list(request: CommandRequest) -> bool:
    """Return whether the argument consists of URLs, ids and link titles of unrestricted pages."""
    pages = load_pages(request.context.services, request.thread.pairing, find_named_pages(request))
    if not pages or not set(_get_url_page_ids(request)) <= {page.id for page in pages}:
        return False
    return _matches_name(_remove_urls(request.argument), " ".join(f"{page.id} {page.title}" for page in pages))


def resolve_chapter(request: CommandRequest) -> tuple[Document, str | None]:
    """Return the page that the argument names and the query for its chapter, which is None for the whole page."""
    services, pairing = request.context.services, request.thread.pairing
    require_quoting(request)
    query = _remove_urls(request.argument)
    page_ids = find_named_pages(request)
    if not page_ids and query == request.argument:
        hits = build_project_retriever(services, pairing).search(query, MAX_SEARCH_RESULTS)
        page_ids = list(dict.fromkeys(hit.page for hit in hits))
    problems = []
    for page in load_pages(services, pairing, page_ids):
        is_whole_page = query.rstrip(".").casefold() in ("", page.id, page.title.casefold())
        try:
            chapter = retrieve_chapter(page, None if is_whole_page else query)
        except InputError as error:
            problems.append(str(error))
            continue
        section = chapter.passages[0].section
        name = " ".join((page.id, page.title, section.number, *section.path))
        if is_whole_page or _matches_name(query, name, detect_language(page.text)):
            return page, None if is_whole_page else query
        problems.insert(0, f"After the command, write only the chapter's name, such as “{chapter.title}”.")
    problem = problems[0] if problems else "No page of this project fits that. Give the page's address and a chapter."
    # The message may list headings, so it cites their pages.
    raise CommandRefusedError(f"Nothing was changed. {problem}", cite_sources(page_ids))


def is_chapter_reference(request: CommandRequest) -> bool:
    try:
        resolve_chapter(request)
    except CommandRefusedError:
        return False
    return True


def require_quoting(request: CommandRequest) -> None:
    pairing = request.thread.pairing
    if not pairing.spaces:
        raise CommandRefusedError("No Confluence space is paired with this project.")
    if not pairing.may_quote:
        raise CommandRefusedError(
            "Not everyone here may read this project's pages, so I do not quote them. Use the macro on a page."
        )


def _matches_name(text: str, name: str, language: str = "english") -> bool:
    """Return whether each word of `text` is a filler word or, apart from inflection and typos, a word of `name`."""
    name_words = split_words(name)
    name_stems = {stem_word(word, language) for word in name_words}
    is_question = "?" in text and "?" not in name
    return not is_question and all(
        word in _FILLER_WORDS
        or stem_word(word, language) in name_stems
        or any(fuzz.ratio(word, name_word) >= MIN_TYPO_SCORE for name_word in name_words)
        for word in split_words(text)
    )


def _get_url_page_ids(request: CommandRequest) -> list[str | None]:
    """Return one entry for each URL in the line: the page id, or None if it is not a page's URL."""
    if not request.thread.pairing.spaces:
        return []
    urls = (reference.target for reference in request.references if reference.kind == "url")
    return list(map(request.context.services.confluence.parse_page_id, urls))


def _remove_urls(text: str) -> str:
    return " ".join(word for word in text.split(" ") if "://" not in word)
