"""Links stories to the tests that verify them."""

from agents.trace.evidence import LinkExplainer
from agents.trace.explicit import find_verified_pairs
from agents.trace.matches import find_closest_stories, find_similar_tests
from agents.trace.records import TraceLink
from agents.trace.work_items import WorkItems


def trace_stories(work_items: WorkItems, item_key: str | None = None) -> list[TraceLink]:
    """Return the links from stories to tests: all of them, or those of the ticket or test `item_key`."""
    texts = work_items.index.texts
    links = [
        TraceLink(story, test, 1, f"{test} verifies {story}.", "explicit")
        for story, test in work_items.get_derived(find_verified_pairs)
        if story in work_items.tickets
    ]
    declared = {link.target for link in links}
    tests = [key for key in work_items.tests if key not in declared]
    if item_key is not None:
        candidates = find_similar_tests([item_key], work_items) if item_key in work_items.tickets else {item_key}
        tests = [key for key in tests if key in candidates]
    explainer = LinkExplainer(work_items.index.language, work_items.index.compute_idf)
    return [link for link in links if item_key in (None, link.source, link.target)] + [
        TraceLink(story, test, score, explainer.explain_link(texts[story], texts[test]), "recovered")
        for story, test, score in find_closest_stories(tests, work_items)
        if item_key in (None, story, test)
    ]
