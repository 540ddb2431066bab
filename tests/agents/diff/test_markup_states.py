"""An edit of a checkbox, lozenge, emoticon, date or mention is a change."""

import pytest

from agents.diff import compute_diff
from bot.services.issue_store import build_story_document
from connectors.markup.adf import read_adf
from connectors.markup.html import read_html
from connectors.markup.markdown import read_markdown
from connectors.markup.storage import read_storage
from connectors.records import Ticket

TASK = (
    "<ac:task-list><ac:task><ac:task-status>{}</ac:task-status>"
    "<ac:task-body>Export</ac:task-body></ac:task></ac:task-list>"
)
TASK_CELL = f"<table><tr><th>Role</th><th>Rights</th></tr><tr><td>Clerk</td><td>{TASK}</td></tr></table>"
STATUS = '<ac:structured-macro ac:name="status"><ac:parameter ac:name="title">{}</ac:parameter></ac:structured-macro>'


def read_adf_task(state):
    task = {"type": "taskItem", "attrs": {"state": state}, "content": [{"type": "text", "text": "Export"}]}
    return read_adf({"type": "doc", "content": [{"type": "taskList", "content": [task]}]})


@pytest.mark.parametrize(
    ("read", "template", "before", "after"),
    [
        (read_markdown, "- [{}] Export\n- [ ] Import", " ", "x"),
        (read_markdown, "- [{}] Export\n\n- [ ] Import", "X", " "),
        (read_adf_task, "{}", "TODO", "DONE"),
        (read_html, "<p><input type=checkbox {}> Export</p>", "", "checked"),
        (read_storage, TASK, "incomplete", "complete"),
        (read_storage, TASK_CELL, "complete", "incomplete"),
        (read_storage, STATUS, "Could", "Must"),
        (read_storage, '<p>Export <ac:emoticon ac:name="{}"/></p>', "green-star", "red-star"),
        (read_storage, "<p>Export to PDF {}</p>", "and CSV", "<del>and CSV</del>"),
        (read_storage, '<p>Due <time datetime="{}"/></p>', "2031-01-02", "2031-02-01"),
        (read_storage, '<p>Owner <ac:link><ri:user ri:account-id="{}"/></ac:link></p>', "abc", "abd"),
    ],
)
def test_an_edit_of_a_state_is_a_change(read, template, before, after):
    (change,) = compute_diff(read(template.format(before)), read(template.format(after))).changes
    assert change.before != change.after


def test_ticking_a_criterion_does_not_change_a_story():
    old, new = (build_story_document(Ticket("S-1", "Export", read_adf_task(state))) for state in ("TODO", "DONE"))
    assert not compute_diff(old, new).changes
