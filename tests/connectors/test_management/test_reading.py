"""The reading contract of the three tools, against the fake site."""

from datetime import UTC, datetime, timedelta

import pytest

from bot.demo.site import SiteStep
from config.errors import InputError
from config.settings import load_settings
from connectors.atlassian.errors import SiteError, SiteRefusedError, SiteUnavailableError
from connectors.records import Step
from connectors.test_management.records import ToolTest

xray_cloud_only = pytest.mark.parametrize("tool", ["xray-cloud"], indirect=True)


def test_a_record_keeps_markup_and_converts_to_plain_text(tool):
    action = "Refund <b>5 EUR</b>" if tool.is_zephyr else "Refund *5 EUR*"
    called_key, _ = tool.add_test([("Secret step",)])
    steps = [SiteStep(action, "Visa", "Done", ["a.png"], {"Role": "Clerk"}), SiteStep(called_test=called_key)]
    key, id = tool.add_test(steps, covers=["PAY-1"])
    tool.client.check_access("PAY")
    record = tool.client.read_test(id)
    assert ToolTest.model_validate_json(record.model_dump_json()) == record
    assert (record.steps[0].action, record.steps[0].custom_fields) == (action, {"Role": "Clerk"})
    assert record.steps[0].attachments == (() if tool.is_zephyr else ("a.png",))
    case = record.to_test_case({tool.story_id: "PAY-1"})
    assert (case.id, case.title, case.verifies) == (key, "Refund", ("PAY-1",))
    assert case.steps[0] == Step("Refund 5 EUR", "Visa", "Done")
    assert case.steps[1].action.startswith("Call test ") and "Secret" not in record.model_dump_json()


@pytest.mark.parametrize("tool", ["xray-cloud", "xray-datacenter"], indirect=True)
def test_a_shared_precondition_is_quoted_only_if_disclosed(tool):
    tool.site.add_issue("PAY-2", "Signed in", "The user is a VIP.", type="Precondition")
    record = tool.client.read_test(tool.add_test(shared_preconditions=["PAY-2"])[1])
    assert record.to_test_case().precondition == "Shared precondition PAY-2"
    assert record.to_test_case(disclosed_keys=["PAY-2"]).precondition == "Shared precondition PAY-2: The user is a VIP."


def test_listing_covers_all_pages_and_omits_deleted_tests(tool):
    tests = [tool.add_test() for _ in range(130)]
    tool.site.add_test(tool.name, "OTHER-T1" if tool.is_zephyr else "OTHER-1", "Another project's")
    tool.site.delete_test(tests[0][0])
    assert tool.client.list_test_ids("PAY") == [id for _, id in tests[1:]]
    assert [test.id for test in tool.client.read_tests(id for _, id in tests[:2])] == [tests[1][1]]


@pytest.mark.parametrize("tool", ["zephyr-cloud"], indirect=True)
def test_zephyr_reads_many_tests_with_one_call_each_and_a_listing(tool):
    ids = [tool.add_test([(f"Step {number}",)], covers=["PAY-1"])[1] for number in range(22)]
    tests = list(tool.client.read_tests(ids[1:]))
    assert len(tool.site.requests) == 1 + 21
    assert [test.id for test in tests] == ids[1:] and tests[0] == tool.client.read_test(ids[1])


def test_steps_are_read_past_the_page_size(tool):
    _, id = tool.add_test([(f"Step {number}",) for number in range(60)])
    assert [step.action for step in tool.client.read_test(id).steps] == [f"Step {number}" for number in range(60)]


def test_only_changed_tests_are_listed(tool):
    (old_key, _), (key, id) = tool.add_test(), tool.add_test([("Pay",)])
    for test in map(tool.site.get_test, (old_key, key)):
        test.modified -= timedelta(hours=2)
        if test.issue:
            test.issue.updated = test.modified
    tool.site.edit_test_step(key, 0, action="Pay twice")
    assert tool.client.list_test_ids("PAY", datetime.now(UTC) - timedelta(hours=1)) == [id]


@pytest.mark.parametrize("fault", ["html page", "500", "401", "403", "404", "no response"])
def test_a_failure_is_never_an_empty_result(tool, fault):
    _, id = tool.add_test([("Pay",)])
    tool.client.read_test(id)
    tool.site.fail_next(fault, 100)
    with pytest.raises(SiteError):
        tool.client.list_test_ids("PAY")
    with pytest.raises(SiteError):
        tool.client.read_test(id)


def test_rejected_credentials_and_unknown_projects_are_refused(tool):
    with pytest.raises(SiteRefusedError):
        tool.client.check_access("NOPE")
    with pytest.raises(SiteRefusedError):
        tool.client.list_test_ids("NOPE")
    tool.site.expire_token("jira" if tool.name == "xray-datacenter" else "test_management")
    with pytest.raises(SiteRefusedError) as raised:
        tool.client.list_test_ids("PAY")
    assert raised.value.status == 401 and tool.site.get_token(tool.name) not in str(raised.value)


def test_retry_after_is_reported(tool):
    tool.site.fail_next(429, seconds=40)
    with pytest.raises(SiteUnavailableError) as raised:
        tool.client.list_test_ids("PAY")
    assert raised.value.retry_after == 40


@xray_cloud_only
def test_xray_reads_100_tests_per_call_and_all_their_links(tool):
    stories = [tool.site.add_issue(f"SHOP-{number}", "Story") for number in range(1, 46)]
    ids = [tool.add_test(covers=[story.key for story in stories])[1], *(tool.add_test()[1] for _ in range(149))]
    tests = list(tool.client.read_tests(ids))
    assert len(tests) == 150 and tests[0].covered_issue_ids == tuple(story.id for story in stories)
    assert len(tool.site.requests) == 5  # the token, the settings, two batches, and the second page of links


@xray_cloud_only
def test_xray_token_is_renewed(tool):
    _, id = tool.add_test()
    tool.client.read_test(id)
    tool.site.advance_clock(timedelta(hours=25))
    assert tool.client.read_test(id) and len(tool.site.xray_tokens) == 2


@xray_cloud_only
@pytest.mark.parametrize(("client_limit", "expected_429_count"), [(3, 0), (300, 1)])
def test_xray_rate_limit_defers_the_call(tool, client_limit, expected_429_count):
    tool.site.xray_calls_per_5_minutes = 3
    client = tool.connect(calls_per_5_minutes=client_limit)
    for _ in range(3):
        client.check_access("PAY")
    with pytest.raises(SiteUnavailableError) as raised:
        client.check_access("PAY")
    assert 0 < raised.value.retry_after <= 300
    assert sum(request.status == 429 for request in tool.site.requests) == expected_429_count


@xray_cloud_only
def test_xray_error_with_status_200_is_a_failure(tool, monkeypatch):
    monkeypatch.setattr("connectors.test_management.xray_cloud.PAGE_SIZE", 101)
    with pytest.raises(SiteUnavailableError):
        tool.client.list_test_ids("PAY")
    assert tool.site.requests[-1].status == 200


@xray_cloud_only
def test_xray_listing_fails_if_a_deletion_shifts_its_offsets(tool):
    keys = [tool.add_test()[0] for _ in range(102)]

    def delete_after_first_page(request, _):
        if request.json.get("variables", {}).get("start") == 0:
            tool.site.delete_test(keys[0])

    tool.site.observers.append(delete_after_first_page)
    with pytest.raises(SiteUnavailableError):
        tool.client.list_test_ids("PAY")


def test_secrets_come_from_the_environment(tmp_path, monkeypatch):
    (tmp_path / "storytrace.toml").write_text('[test_management]\ntool = "zephyr-cloud"\n')
    with pytest.raises(InputError, match="needs STORYTRACE_TEST_MANAGEMENT__TOKEN"):
        load_settings()
    monkeypatch.setenv("STORYTRACE_TEST_MANAGEMENT__TOKEN", "secret")
    assert load_settings().test_management.token.get_secret_value() == "secret"
    monkeypatch.setenv("STORYTRACE_TEST_MANAGEMENT_URL", "misspelled")
    with pytest.raises(InputError, match="Did you mean STORYTRACE_TEST_MANAGEMENT__URL"):
        load_settings()
