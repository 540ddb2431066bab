"""A model that hangs delays only the model's part. Jobs run on the real queue."""

import threading
import time
from contextlib import closing

import pytest

from bot.core.job_context import JobContext
from bot.jobs.queue import JobQueue
from tests.bot.library_project import POOR_STORY
from tests.scripted_model import ScriptedChat

TIMEOUT_SECONDS = 60


class HangingModelBot:
    def __init__(self, bot):
        self.released = threading.Event()
        self.chat = ScriptedChat(self._wait_and_reply)
        self.bot = bot.start(self.chat, parallel_jobs=1)
        self.queue = JobQueue(bot.services, "worker")

    def _wait_and_reply(self, prompt, result):
        self.released.wait()
        return "not JSON"

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, [(job.kind, job.state, job.outcome) for job in self.bot.get_jobs()]
            self.queue.dispatch()
            time.sleep(0.05)

    def request_status(self, key):
        comment_id = self.bot.site.add_comment(key, "storytrace status")
        self.wait_until(lambda: self.bot.get_bot_comments(key, f"reply {comment_id}"))
        return self.bot.get_bot_comments(key, f"reply {comment_id}")[0]

    def close(self):
        self.released.set()
        self.queue.close()


@pytest.fixture
def hanging(lib, monkeypatch):
    monkeypatch.setattr("bot.core.job_slots.STALL_SECONDS", 0.2)
    monkeypatch.setattr("bot.core.job_slots.MODEL_SLOT_COUNT", 2)
    with closing(HangingModelBot(lib)) as running:
        yield running


def test_status_and_retractions_run_while_all_model_slots_are_blocked(lib, request):
    assert "21 days" in lib.send_command("LIB-4", "ask How long does a loan last?")
    hanging = request.getfixturevalue("hanging")
    keys = [f"LIB-{number}" for number in range(10, 16)]
    for key in keys:
        lib.site.add_issue(key, f"Catalogue {key}", f"{POOR_STORY} See shelf {key[-2:]}.")
    hanging.wait_until(lambda: len(hanging.chat.prompts) == 2)
    assert hanging.request_status("LIB-2")
    lib.site.restrict_page(lib.page, ["ann"])
    hanging.wait_until(lambda: "21 days" not in str(lib.get_bot_comments("LIB-4")))
    assert len(hanging.chat.prompts) == 2
    hanging.released.set()
    hanging.wait_until(lambda: all(len(lib.get_bot_comments(key, "review")) == 1 for key in keys))


def test_status_is_answered_on_the_ticket_whose_review_waits_and_the_review_resumes(lib, hanging):
    lib.site.edit_issue("LIB-3", description=POOR_STORY)
    hanging.wait_until(lambda: hanging.chat.prompts)
    assert "its part follows later" in hanging.request_status("LIB-3")
    assert len(hanging.chat.prompts) == 1 and "slow to answer" in lib.get_bot_comments("LIB-3", "review")[0]
    hanging.wait_until(lambda: not lib.get_jobs(kind="ticket", state="queued"))
    hanging.released.set()
    hanging.wait_until(lambda: "slow to answer" not in lib.get_bot_comments("LIB-3", "review")[0])
    assert len(lib.get_bot_comments("LIB-3", "review")) == 1


def test_a_snapshot_is_isolated_from_concurrent_changes(cloud_lib):
    services = cloud_lib.services

    def read_view(view):
        stories = view.backlog.get_project_stories("LIB", services.settings.story)
        similar = stories.needs.find_nearest(stories.entries["LIB-3"].need)
        return (
            dict(view.metadata),
            dict(view.items.tickets),
            set(view.items.index.get_keys_with_term("export")),
            similar,
        )

    with JobContext(services).open_project("LIB") as snapshot:
        expected = read_view(snapshot)
        with JobContext(services).open_project("LIB") as unchanged:
            assert unchanged is snapshot
        cloud_lib.site.edit_issue("LIB-3", description=POOR_STORY)
        cloud_lib.site.add_issue("LIB-6", "Catalogue", POOR_STORY)
        cloud_lib.run_pending_jobs()
        assert cloud_lib.get_bot_comments("LIB-3", "review") and read_view(snapshot) == expected
    with JobContext(services).open_project("LIB") as current:
        assert current.items.index.get_keys_with_term("export") == {"LIB-3", "LIB-6"}
