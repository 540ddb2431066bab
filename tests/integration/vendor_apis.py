"""Creates, reads and deletes content through Jira's and Confluence's public APIs, without the product's clients."""

import secrets
import string

import pytest
import requests

from connectors.markup.body import read_body
from connectors.markup.render import document_to_adf

REQUEST_TIMEOUT_SECONDS = 60
TITLE_PREFIX = "storytrace-integration"


class ApiClient:
    def __init__(self, base_url, token="", user=""):
        self._base_url = base_url.rstrip("/")
        self._headers = {"Accept": "application/json", "Accept-Language": "en", "X-Force-Accept-Language": "true"}
        self._credentials = (user, token) if user else None
        if token and not user:
            self._headers["Authorization"] = f"Bearer {token}"

    def send(self, method, path, body=None, **query):
        options = {"headers": self._headers, "auth": self._credentials, "timeout": REQUEST_TIMEOUT_SECONDS}
        url = f"{self._base_url}/{path}"
        response = requests.request(method, url, params=query, json=body, allow_redirects=False, **options)
        is_html = "html" in response.headers.get("Content-Type", "")
        if response.status_code >= 300 or (is_html and response.content):
            detail = "an HTML page, not JSON. Check the URL of the service." if is_html else response.text[:500]
            raise requests.HTTPError(f"{method} {url} returned {response.status_code}: {detail}")
        return response.json() if response.content else None


class Workspace:
    """What one test has created: the bot under test sees nothing else. `cleanup` is the test's ExitStack."""

    def __init__(self, cleanup):
        self.cleanup = cleanup
        self.issue_ids, self.page_ids, self.test_ids = set(), set(), set()
        # Letters only, since digits in a title would be read as a quantity.
        self.marker = f"{TITLE_PREFIX}-{''.join(secrets.choice(string.ascii_lowercase) for _ in range(8))}"

    def mark_title(self, title):
        return f"{title} ({self.marker})"


class JiraProject:
    def __init__(self, target, workspace):
        self.settings, self.key, self.workspace = target.settings, target.key, workspace
        settings, self.is_cloud = target.settings, target.settings.is_cloud
        self.site_api = ApiClient(settings.api_url or settings.url, settings.token.get_secret_value(), settings.user)
        self.account = self.send("GET", "myself")
        self.id = self.send("GET", f"project/{self.key}")["id"]
        self._type_ids = {raw["name"]: raw["id"] for raw in self.send("GET", f"project/{self.key}/statuses")}

    def send(self, method, path, body=None, **query):
        return self.site_api.send(method, f"rest/api/{3 if self.is_cloud else 2}/{path}", body, **query)

    def create_issue(self, title, description=None, type_name="Story"):
        """Return the issue's id. `description` is ADF, or wiki markup, which is converted for Cloud."""
        if type_name not in self._type_ids:
            pytest.fail(f"The project {self.key} needs the issue type {type_name}.", pytrace=False)
        fields = {"project": {"id": self.id}, "issuetype": {"id": self._type_ids[type_name]}}
        fields["summary"] = self.workspace.mark_title(title)
        fields |= {"description": self._convert_body(description)} if description else {}
        return self.register_issue(self.send("POST", "issue", {"fields": fields})["id"])

    def register_issue(self, id):
        if id not in self.workspace.issue_ids:
            self.workspace.issue_ids.add(id)
            self.workspace.cleanup.callback(self.send, "DELETE", f"issue/{id}")
        return id

    def get_field(self, id, name):
        return self.send("GET", f"issue/{id}", fields=name)["fields"][name]

    def add_comment(self, id, body):
        return self.send("POST", f"issue/{id}/comment", {"body": self._convert_body(body)})["id"]

    def list_comments(self, id, kind=""):
        """Return the texts of the bot's comments whose marker line starts with `kind`, such as "alert"."""
        texts = (read_body(raw["body"]).text for raw in self.send("GET", f"issue/{id}/comment")["comments"])
        return [text for text in texts if f"Storytrace · {kind}" in text]

    def _convert_body(self, body):
        return document_to_adf(read_body(body)) if self.is_cloud and isinstance(body, str) else body


class ConfluenceSpace:
    def __init__(self, target, workspace):
        self.settings, self.key, self.workspace = target.settings, target.key, workspace
        settings, self.is_cloud = target.settings, target.settings.is_cloud
        url = (settings.api_url or settings.url).rstrip("/")
        url = f"{url.removesuffix('/wiki')}/wiki" if self.is_cloud else url
        self.send = ApiClient(url, settings.token.get_secret_value(), settings.user).send
        self.account = self.send("GET", "rest/api/user/current")
        path, name = ("api/v2/spaces", "keys") if self.is_cloud else ("rest/api/space", "spaceKey")
        if not (spaces := self.send("GET", path, **{name: self.key})["results"]):
            pytest.fail(f"Confluence shows no space {self.key}.", pytrace=False)
        self.id = str(spaces[0]["id"])
        self._pages_path = "api/v2/pages" if self.is_cloud else "rest/api/content"

    def create_page(self, title, storage, parent_id=None):
        body = self._build_page(self.workspace.mark_title(title), storage)
        if self.is_cloud:
            body |= {"spaceId": self.id} | ({"parentId": parent_id} if parent_id else {})
        else:
            body |= {"space": {"key": self.key}} | ({"ancestors": [{"id": parent_id}]} if parent_id else {})
        id = self._create_content(self._pages_path, body)
        self.workspace.page_ids.add(id)
        return id

    def create_folder(self, title):
        """Create a Confluence folder, or an empty page on Data Center, which has no folders."""
        if not self.is_cloud:
            return self.create_page(title, "<p />")
        return self._create_content("api/v2/folders", {"spaceId": self.id, "title": self.workspace.mark_title(title)})

    def edit_page(self, id, storage):
        """Return the number of the new version."""
        page = self.send("GET", f"{self._pages_path}/{id}", **({} if self.is_cloud else {"expand": "version"}))
        version = {"number": page["version"]["number"] + 1}
        body = self._build_page(page["title"], storage) | {"id": id, "version": version}
        self.send("PUT", f"{self._pages_path}/{id}", body)
        return version["number"]

    def set_restricted(self, id, is_restricted):
        """Let only the suite's account view the content, or remove that restriction."""
        user = {
            name: self.account[name] for name in ("type", "accountId", "userKey", "username") if name in self.account
        }
        restriction = {"operation": "read", "restrictions": {"user": [user] if is_restricted else [], "group": []}}
        self.send("PUT", f"rest/api/content/{id}/restriction", [restriction])

    def list_comments(self, id):
        """Return the page's comments in storage format."""
        if self.is_cloud:
            listing = self.send("GET", f"api/v2/pages/{id}/footer-comments", **{"body-format": "storage"})
        else:
            listing = self.send("GET", f"rest/api/content/{id}/child/comment", expand="body.storage")
        return [raw["body"]["storage"]["value"] for raw in listing["results"]]

    def _build_page(self, title, storage):
        body = {"representation": "storage", "value": storage}
        fields = {"body": body} if self.is_cloud else {"type": "page", "body": {"storage": body}}
        return fields | {"title": title, "status": "current"}

    def _create_content(self, path, body):
        id = self.send("POST", path, body)["id"]
        self.workspace.cleanup.callback(self.send, "DELETE", f"{path}/{id}")
        return id
