import re

import pytest
from sqlalchemy import select, text, update

from bot.console.sign_in import ADDRESS_LIMIT, BROWSER_COOKIE, GLOBAL_LIMIT, MAX_WRONG_PASSWORDS, SESSION_COOKIE
from bot.store.tables import CommandLogRow, KeyValueRow
from bot.web.app import create_app
from tests.bot.console.console_client import PASSWORD, ConsoleClient, start_and_sign_in

PAGES = ["/", "/comments", "/commands", "/alerts", "/backlog", "/trace", "/rules"]
PAGES += [f"/tools/{name}" for name in ("compare", "ask", "scenarios")]


@pytest.fixture
def admin(cloud_bot):
    return start_and_sign_in(cloud_bot)


def get_session_token(admin):
    return admin.client.get_cookie(SESSION_COOKIE, path="/console").value


def create_client_with_token(token, bot):
    """Return a client of a separate web app whose session cookie is `token`."""
    client = create_app(bot.services).test_client()
    client.set_cookie(SESSION_COOKIE, token, path="/console")
    return ConsoleClient(client)


def is_signed_in(admin):
    return admin.client.get("/console/").status_code == 200


def list_route_paths(app, method):
    rules = [
        rule for rule in app.url_map.iter_rules() if rule.endpoint.startswith("console.") and method in rule.methods
    ]
    return {
        re.sub("<.*?>", "1", re.sub("<any.*?>", "reject", rule.rule)) for rule in rules if "static" not in rule.rule
    }


def test_without_a_password_there_is_no_console(cloud_bot):
    client = cloud_bot.start().client
    assert [client.get(path).status_code for path in ("/", "/console/", "/console/sign-in")] == [404] * 3


def test_every_route_redirects_anonymous_clients_to_sign_in(cloud_bot):
    client = cloud_bot.start(console_password=PASSWORD).client
    assert client.get("/").location == "/console/"
    for method in ("GET", "POST"):
        for address in list_route_paths(client.application, method) - {"/console/sign-in"}:
            assert client.open(address, method=method).location.startswith("/console/sign-in"), address


def test_sign_in_redirects_to_requested_page_and_rotates_token(cloud_bot):
    anonymous_client = ConsoleClient(cloud_bot.start(console_password=PASSWORD).client)
    form = anonymous_client.get_page("/rules", state="rejected")
    before = get_session_token(anonymous_client)
    refused = anonymous_client.submit_form(form, "Sign in", password="wröng")
    assert refused.status == 403 and "not the password" in refused.text
    assert anonymous_client.submit_form(refused, "Sign in", password=PASSWORD).response.request.full_path.endswith(
        "/rules?state=rejected"
    )
    assert not is_signed_in(create_client_with_token(before, cloud_bot))


def test_back_parameter_cannot_redirect_outside_the_console(admin):
    for back in ("https://example.org/console/", "//example.org", "/console/\r\nX: y", "/metrics"):
        assert admin.client.get("/console/sign-in", query_string={"back": back}).location == "/console/", back


def test_session_is_valid_across_processes_until_sign_out(admin, cloud_bot):
    other = create_client_with_token(get_session_token(admin), cloud_bot)
    assert is_signed_in(other)
    assert get_session_token(admin) not in cloud_bot.dump_database() and PASSWORD not in cloud_bot.dump_database()
    admin.submit_form(admin.get_page("/"), "Sign out")
    assert not is_signed_in(admin) and not is_signed_in(other)


def test_session_expires(admin, cloud_bot):
    stored = KeyValueRow.name.startswith("sign-in")
    cloud_bot.database.execute(update(KeyValueRow).where(stored).values(value="1000"))
    assert not is_signed_in(admin)
    admin.sign_in()
    assert is_signed_in(admin) and len(cloud_bot.database.fetch_all(select(KeyValueRow).where(stored))) == 1


def test_password_change_revokes_sessions_and_restart_does_not(admin, cloud_bot):
    assert is_signed_in(create_client_with_token(get_session_token(admin), cloud_bot.start(console_password=PASSWORD)))
    assert not is_signed_in(
        create_client_with_token(get_session_token(admin), cloud_bot.start(console_password="another long password"))
    )


def sign_in_from_new_browser(bot, password=PASSWORD, forwarded_for=None):
    client = bot.client.application.test_client()
    if forwarded_for:
        client.environ_base["HTTP_X_FORWARDED_FOR"] = forwarded_for
    return ConsoleClient(client).sign_in(password)


def advance_time(bot, seconds):
    bot.database.execute(update(CommandLogRow).values(created=CommandLogRow.created - seconds))


def test_wrong_passwords_lock_out_only_that_browser_until_the_window_ends(cloud_bot):
    client = ConsoleClient(cloud_bot.start(console_password=PASSWORD).client)
    assert {client.sign_in("guess").status for _ in range(MAX_WRONG_PASSWORDS)} == {403}
    refused = client.sign_in()
    assert refused.status == 429 and "10 minutes" in refused.text
    assert sign_in_from_new_browser(cloud_bot).status == 200
    advance_time(cloud_bot, 601)
    assert client.sign_in().status == 200


def test_an_address_that_discards_cookies_is_rate_limited_but_not_locked_out(admin, cloud_bot):
    max_failures, interval = ADDRESS_LIMIT
    assert {sign_in_from_new_browser(cloud_bot, "guess").status for _ in range(max_failures)} == {403}
    assert sign_in_from_new_browser(cloud_bot).status == 429
    admin.submit_form(admin.get_page("/"), "Sign out")
    assert admin.sign_in().status == 200
    advance_time(cloud_bot, interval)
    assert [sign_in_from_new_browser(cloud_bot, "guess").status for _ in range(2)] == [403, 429]
    advance_time(cloud_bot, interval)
    assert sign_in_from_new_browser(cloud_bot).status == 200


def test_the_address_that_a_proxy_appends_separates_clients(cloud_bot):
    cloud_bot.start(console_password=PASSWORD)
    headers = (f"198.51.100.{index}, 192.0.2.1" for index in range(ADDRESS_LIMIT[0] + 1))
    assert [sign_in_from_new_browser(cloud_bot, "guess", header).status for header in headers][-2:] == [403, 429]
    assert sign_in_from_new_browser(cloud_bot, forwarded_for="192.0.2.2").status == 200
    assert sign_in_from_new_browser(cloud_bot, forwarded_for="not an address").status == 200


def test_varying_the_forwarded_address_meets_the_global_limit(cloud_bot):
    cloud_bot.start(console_password=PASSWORD)
    max_failures, interval = GLOBAL_LIMIT
    headers = (f"192.0.2.{index}" for index in range(max_failures + 1))
    assert [sign_in_from_new_browser(cloud_bot, "guess", header).status for header in headers][-2:] == [403, 429]
    advance_time(cloud_bot, interval)
    assert sign_in_from_new_browser(cloud_bot).status == 200


def test_a_known_browser_is_not_signed_in_and_is_throttled_too(admin, cloud_bot):
    assert not is_signed_in(
        create_client_with_token(admin.client.get_cookie(BROWSER_COOKIE, path="/console").value, cloud_bot)
    )
    admin.submit_form(admin.get_page("/"), "Sign out")
    assert [admin.sign_in("guess").status for _ in range(MAX_WRONG_PASSWORDS + 1)][-2:] == [403, 429]


@pytest.mark.parametrize("public_url", ["", "https://bot.example.org"])
def test_session_cookie_has_security_attributes(cloud_bot, public_url):
    cookie = start_and_sign_in(cloud_bot, public_url=public_url).client.get_cookie(SESSION_COOKIE, path="/console")
    assert (cookie.http_only, cookie.same_site, cookie.secure) == (True, "Lax", bool(public_url))


def test_every_post_requires_the_session_csrf_token(admin, cloud_bot):
    valid_csrf, foreign_csrf = (
        client.get_page("/").tree.xpath("//input[@name='csrf']/@value")[0]
        for client in (admin, create_client_with_token("x", cloud_bot))
    )
    for address in list_route_paths(admin.client.application, "POST"):
        for data, site in (
            ({}, "same-origin"),
            ({"csrf": foreign_csrf}, "same-origin"),
            ({"csrf": valid_csrf}, "same-site"),
        ):
            response = admin.client.post(address, data=data, headers={"Sec-Fetch-Site": site})
            assert response.status_code == 400 and "out of date" in response.text, address
    assert is_signed_in(admin)


def test_all_pages_render_for_empty_project_and_invalid_arguments(admin):
    unusual_arguments = {"page": "9" * 30, "q": "%_\\'<b>²", "state": "?", "kind": "?", "letter": "?", "endpoint": "x"}
    for path in PAGES:
        for arguments in ({}, unusual_arguments):
            console_page = admin.get_page(path, **arguments)
            headers = console_page.response.headers
            assert console_page.status == 200, path
            assert headers["Cache-Control"] == "no-store" and "default-src 'none'" in headers["Content-Security-Policy"]
            assert not console_page.tree.xpath("//*[@style] | //*[@src][not(starts-with(@src, '/console/static/'))]")


def test_errors_render_as_html_pages(admin, cloud_bot):
    for path in ("/nowhere", "/trace/404", "/backlog?project=NO", f"/alerts/{'9' * 30}/test-updates.xlsx"):
        response = admin.client.get(f"/console{path}")
        assert (response.status_code, response.mimetype) == (404, "text/html")
    assert admin.get_page("/", q="\0").status == 400
    cloud_bot.database.execute(text("DROP TABLE posts"))
    broken = admin.get_page("/comments")
    assert broken.status == 503 and "database" in broken.text
