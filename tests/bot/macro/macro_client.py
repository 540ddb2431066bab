"""Test client for the macro API, authenticated by Forge on Cloud and by OAuth on Data Center."""

import base64
import html
import json
import re
import threading

import requests

from bot.demo.macro import get_identity_provider, get_macro_settings, install_macro

BOT_URL = "http://localhost"  # the base URL of Flask's test client

LOANS = """
# Loans
## Loan period
A member may keep a book for 21 days.
## Renewals
A loan can be renewed at most 2 times. If another member has reserved the book, the renewal is refused.
"""


def start_with_macro(bot, chat=None, per_minute=100, **settings):
    macro = get_macro_settings(bot.site).model_copy(update={"questions_per_minute": per_minute})
    install_macro(bot.site, BOT_URL)
    return bot.start(chat, macro=macro, **settings)


def join_question_threads():
    for thread in threading.enumerate():
        if thread.name == "question":
            thread.join()


def follow_oauth_redirect(client):
    """Follow the sign-in redirect to Confluence and return the OAuth callback URL."""
    provider = client.get("/macro/sign-in").location
    return requests.get(provider, allow_redirects=False).headers["Location"]


def parse_sign_in_outcome(response):
    return json.loads(re.search(r"data-outcome='(.*?)'", response.text)[1])


def extract_text(result):
    return html.unescape(re.sub(r"<[^>]+>", "", result["html"]))


class MacroClient:
    def __init__(self, bot, user, page):
        self.client, self.page, self.user = bot.client, page, user
        self._identity_provider, self._cloud = get_identity_provider(bot.site), bot.site.cloud
        if not self._cloud:
            self._identity_provider.consenting_user = user
            self.bearer = parse_sign_in_outcome(self.client.get(follow_oauth_redirect(self.client)))["bearer"]

    def call_api(self, path, body=None, **options):
        if self._cloud:
            options["headers"] = self._identity_provider.build_headers(self.user, self.page)
        else:
            options |= {"headers": {"Authorization": f"Bearer {self.bearer}"}, "query_string": {"page": self.page}}
        if body is not None:
            options["json"] = body
        is_post = "json" in options or "data" in options
        return self.client.open(f"/macro/api/{path}", method="POST" if is_post else "GET", **options)

    def submit(self, path, body):
        response = self.call_api(path, body)
        assert response.status_code == 202, response.text
        self.last_id = response.json["id"]
        return self.last_id

    def get_result(self):
        join_question_threads()
        return self.call_api(f"results/{self.last_id}")

    def ask(self, question, **extra_fields):
        self.submit("questions", {"question": question, **extra_fields})
        return self._get_completed_result()

    def generate_scenarios(self, *chapter):
        self.submit("scenarios", {"chapter": chapter})
        return self._get_completed_result()

    def download(self, format):
        file = self.call_api(f"results/{self.last_id}/files/{format}").json
        return file["name"], base64.b64decode(file["base64"])

    def _get_completed_result(self):
        result = self.get_result().json
        assert result.get("state") == "done", result
        return result
