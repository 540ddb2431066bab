"""Loads the demo's content with its tests in a test management tool of the fake server."""

from dataclasses import replace

from bot.demo.project import DemoProject
from bot.demo.site import FakeAtlassianServer
from bot.demo.site.loading import LoadedContent, load_content
from config.test_management import ToolName
from connectors.markup.render import to_html, to_wiki
from connectors.message import make_paragraph
from connectors.records import TestCase


def load_content_with_tool(
    site: FakeAtlassianServer, project: DemoProject, space: str, tool: ToolName
) -> LoadedContent:
    is_zephyr = tool == "zephyr-cloud"

    def render_cell(text: str) -> str:
        return (to_html if is_zephyr else to_wiki)((make_paragraph(text),)) if text else ""

    def render_steps(test: TestCase) -> list[tuple[str, ...]]:
        return [tuple(map(render_cell, (step.action, step.data, step.expected))) for step in test.steps]

    issues = [] if is_zephyr else [replace(test, steps=()) for test in project.tests]
    loaded = load_content(site, project.key, space, project.tickets, issues, project.documents)
    for number, test in enumerate(project.tests, 1):
        if not is_zephyr:
            site.edit_test(loaded.tests[test.id], steps=render_steps(test))
            continue
        stories = [loaded.tickets[id] for id in test.verifies if id in loaded.tickets]
        key = f"{stories[0].rpartition('-')[0] if stories else loaded.projects[0]}-T{number}"
        precondition = render_cell(test.precondition)
        site.add_test(tool, key, test.title or test.id, render_steps(test), covers=stories, precondition=precondition)
    return loaded
