import hashlib
import hmac
import json

import pytest
from sqlalchemy import event

from tests.bot.library_project import POOR_STORY

EDIT_EVENT = {"webhookEvent": "jira:issue_updated", "issue": {"id": "10002", "key": "LIB-1"}}


def post_webhook(bot, body, path="/webhooks/jira", secret=None):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    secret = secret or bot.site.webhooks.secrets["jira" if "jira" in path else "confluence"]
    signature = hmac.new(secret.encode(), data, hashlib.sha256).hexdigest()
    return bot.client.post(path, data=data, headers={"X-Hub-Signature": f"sha256={signature}"})


@pytest.fixture
def idle(cloud_bot):
    return cloud_bot.start()


def test_a_signed_event_is_stored_before_it_is_acknowledged(idle):
    request_count = len(idle.site.requests)
    assert post_webhook(idle, EDIT_EVENT).status_code == 200
    assert [job.item for job in idle.get_jobs(state="waiting")] == ["10002"]
    assert len(idle.site.requests) == request_count


@pytest.mark.parametrize("path", ["/webhooks/jira", "/webhooks/confluence", "/webhooks/automation"])
def test_a_wrong_or_missing_signature_gets_401(idle, path):
    assert post_webhook(idle, EDIT_EVENT, path, secret="another").status_code == 401
    assert idle.client.post(path, json=EDIT_EVENT).status_code == 401
    assert idle.client.post(path, json=EDIT_EVENT, headers={"X-Hub-Signature": "sha256=é"}).status_code == 401
    assert not idle.get_jobs(state="waiting")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff",
        b"[" * 100_000,
        {},
        EDIT_EVENT | {"issue": None},
        EDIT_EVENT | {"issue": {"id": "../x"}},
    ],
)
def test_a_malformed_body_gets_400(idle, body):
    assert post_webhook(idle, body).status_code == 400


def test_an_oversized_body_gets_413(idle):
    assert post_webhook(idle, b" " * (10 * 2**20 + 1)).status_code == 413


def test_no_secret_means_no_route(cloud_bot):
    bot = cloud_bot.start(jira=cloud_bot.site.get_jira_settings(webhook_secret=None))
    assert post_webhook(bot, EDIT_EVENT).status_code == 404
    assert bot.client.post("/forge/events", json={}).status_code == 404


def test_a_url_token_authenticates_a_site_that_cannot_sign(cloud_bot):
    bot = cloud_bot.start(webhook_url_token="a-token-of-some-length")
    assert bot.client.post("/webhooks/jira?token=a-token-of-some-length", json=EDIT_EVENT).status_code == 200
    assert bot.client.post("/webhooks/jira?token=wrong", json=EDIT_EVENT).status_code == 401


def test_an_unpaired_project_is_never_read(idle):
    request_count = len(idle.site.requests)
    idle.site.add_issue("HR-1", "Salaries", POOR_STORY)
    idle.run_pending_jobs()
    assert len(idle.site.requests) == request_count


def test_a_full_disk_gives_503_and_no_false_acknowledgement(idle):
    if not idle.database.is_sqlite:
        idle.database.engine.dispose()
        event.listen(idle.database.engine, "connect", lambda db, _: setattr(db, "read_only", True))
    else:
        idle.database.engine.dispose()
        event.listen(idle.database.engine, "connect", lambda db, _: db.execute("PRAGMA max_page_count=1"))
    statuses = [post_webhook(idle, EDIT_EVENT).status_code for _ in range(400)]
    assert statuses[-1] == 503
    assert statuses.count(200) == len(idle.get_jobs(state="waiting"))


def test_a_burst_of_edits_becomes_one_job(cloud_lib):
    for number in range(5):
        cloud_lib.site.edit_issue("LIB-3", description=f"{POOR_STORY} Draft {number}.")
    cloud_lib.run_pending_jobs()
    assert len(cloud_lib.get_jobs(state="merged", item=cloud_lib.site.issues["LIB-3"].id)) == 4
    assert len(cloud_lib.get_write_requests()) == 1


def test_an_edit_waits_for_the_quiet_period(cloud_lib):
    cloud_lib.start(quiet_seconds=60)
    cloud_lib.site.edit_issue("LIB-3", description=POOR_STORY)
    cloud_lib.run_pending_jobs()
    assert not cloud_lib.get_bot_comments("LIB-3")
    cloud_lib.run_delayed_jobs()
    assert cloud_lib.get_bot_comments("LIB-3", "review")


def test_every_captured_payload_is_handled(idle, shared):
    samples = shared / "atlassian" / "samples"
    payloads = [("/webhooks/jira", path) for path in samples.glob("jira-webhooks/*.json")]
    payloads += [("/webhooks/confluence", path) for path in samples.glob("confluence-events/*.json")]
    for route, path in payloads:
        if "token-claims" not in path.name:
            assert post_webhook(idle, path.read_bytes(), route).status_code == 200, path.name
    assert len(payloads) > 20
    idle.run_pending_jobs()
    assert idle.get_jobs(kind="page", state="done") and idle.get_jobs(kind="ticket", state="done")


def test_health_readiness_and_metrics(cloud_bot):
    bot = cloud_bot.start(metrics_token="watcher")
    assert bot.client.get("/healthz").status_code == bot.client.get("/readyz").status_code == 200
    assert bot.client.get("/metrics").status_code == 401
    assert (
        'storytrace_jobs{state="done"}' in bot.client.get("/metrics", headers={"Authorization": "Bearer watcher"}).text
    )
