"""The parts of creating a test that the clients share."""

from hashlib import sha256

from connectors.atlassian.jira import Jira
from connectors.atlassian.jira_links import LinkType
from connectors.atlassian.transport import Json
from connectors.records import TestCase
from connectors.test_management.planning import normalize_title
from connectors.test_management.records import CreatedTest
from connectors.test_management.rich_text import render_text


def build_marker_label(marker: str) -> str:
    return f"storytrace-{sha256(marker.encode()).hexdigest()[:16]}"


def build_issue_request(project_id: str, test: TestCase, marker: str, link_type: LinkType, story_id: str) -> Json:
    """Return Jira's request body for a test issue. It includes the link, by which a retry finds the issue at once."""
    fields = {
        "project": {"id": project_id},
        "summary": normalize_title(test.title),
        "labels": [build_marker_label(marker)],
    }
    if test.precondition.strip():
        fields["description"] = render_text(f"Precondition: {test.precondition}", "wiki")
    return {"fields": fields, "update": link_type.build_update(story_id)}


def find_marked_issue(jira: Jira, test: TestCase, marker: str, story_id: str) -> CreatedTest | None:
    issue = jira.links.find_labelled_issue(build_marker_label(marker), story_id, normalize_title(test.title))
    return build_created_test(jira, str(issue["id"]), issue["key"]) if issue else None


def build_created_test(jira: Jira, id: str, key: str) -> CreatedTest:
    return CreatedTest(id=id, key=key, url=jira.get_issue_url(key))
