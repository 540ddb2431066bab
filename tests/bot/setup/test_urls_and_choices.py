import pytest

from bot.setup.terminal import parse_choice, parse_choices
from bot.setup.urls import build_gateway_url, get_site_url, is_cloud_host, is_unencrypted
from config.errors import InputError

CLOUD_ID = "0a1b2c3d-0000-4000-8000-123456789abc"


@pytest.mark.parametrize(
    ("pasted", "root"),
    [
        ("Acme.Atlassian.net", "https://acme.atlassian.net"),
        ("https://acme.atlassian.net/jira/software/c/projects/PAY/boards/3?x=1", "https://acme.atlassian.net"),
        ("https://acme.atlassian.net/wiki/spaces/DOC/overview", "https://acme.atlassian.net"),
        ("https://tools.example.com/jira/browse/PAY-1#comment", "https://tools.example.com/jira"),
        (
            "https://tools.example.com:8443/a/jira/secure/RapidBoard.jspa?rapidView=1",
            "https://tools.example.com:8443/a/jira",
        ),
        ("https://jira.example.com/login.jsp;jsessionid=1", "https://jira.example.com"),
        ("https://jira.example.com/issues/?jql=", "https://jira.example.com"),
        ("https://tools.example.com/jira/", "https://tools.example.com/jira"),
        ("https://tools.example.com/wiki/display/DOC/Home", "https://tools.example.com/wiki"),
        ("https://tools.example.com/confluence/dashboard.action", "https://tools.example.com/confluence"),
        ("https://tools.example.com/xwiki/x/AbC", "https://tools.example.com/xwiki"),
    ],
)
def test_site_url_is_derived_from_any_page_url(pasted, root):
    assert get_site_url(pasted, is_cloud=is_cloud_host(pasted)) == root


@pytest.mark.parametrize(
    "pasted", ["", "our jira", "ftp://a.example", "https://a:b@c.example", "http://[", "a.example:x"]
)
def test_invalid_url_is_rejected(pasted):
    with pytest.raises(InputError, match="not a web address"):
        get_site_url(pasted, is_cloud=False)


def test_only_non_loopback_http_is_unencrypted():
    addresses = ["http://a.example", "https://a.example", "http://localhost:1", "http://localhost.example"]
    assert list(map(is_unencrypted, addresses)) == [True, False, False, True]


@pytest.mark.parametrize(
    "given", [CLOUD_ID, f'{{"cloudId":"{CLOUD_ID}"}}', f"https://api.atlassian.com/ex/jira/{CLOUD_ID}/"]
)
def test_gateway_url_is_built_from_the_cloud_id(given):
    assert build_gateway_url(given, "confluence") == f"https://api.atlassian.com/ex/confluence/{CLOUD_ID}"


@pytest.mark.parametrize(
    ("answer", "keys"),
    [("pay hr", ["PAY", "HR"]), ("Payments, hr,", ["PAY", "HR"]), ("People, culture", ["HR"]), ("PAY,pay", ["PAY"])],
)
def test_choices_match_by_key_or_name(answer, keys):
    assert parse_choices(answer, {"PAY": "Payments", "HR": "People, culture"}, "project") == keys


def test_ambiguous_choice_is_rejected():
    with pytest.raises(InputError, match="one of 1, 2"):
        parse_choice("home", {"1": "Home", "2": "Home"}, "page")
