"""The fake server's Jira operations on projects, issues and comments."""

from typing import Any

from bot.demo.site.base import BOT_USER, DEFAULT_USER
from bot.demo.site.content import FileVersion, IssueComment, SiteFile, SiteIssue, SiteProject
from bot.demo.site.jira_events import emit_comment_event, emit_issue_event
from bot.demo.site.jira_json import convert_to_wiki
from bot.demo.site.jira_store import JiraStore
from bot.demo.site.nesting import encode_json
from connectors.markup.body import Body, read_body
from connectors.markup.render import document_to_adf


class JiraState(JiraStore):
    def add_project(self, key: str, name: str = "", *, service_desk: bool = False) -> SiteProject:
        """Create a project. `add_issue` also creates a missing project implicitly."""
        with self.begin_change():
            self.projects[key] = SiteProject(self.generate_id(), key, name or key.title(), service_desk)
            return self.projects[key]

    def rename_project(self, old_key: str, new_key: str) -> None:
        """Change the project's key and its issues' keys. Former keys still resolve; no event is sent."""
        with self.begin_change():
            project = self.projects[new_key] = self.projects.pop(old_key)
            project.key, project.former_keys = new_key, [*project.former_keys, old_key]
            keys = {key: f"{new_key}-{issue.number}" for key, issue in self.issues.items() if issue.project == old_key}
            self._issues_by_id |= {key: self.issues[key] for key in keys}
            self._inbound_links.clear()
            for issue in self.issues.values():
                issue.key, issue.parent = keys.get(issue.key, issue.key), keys.get(issue.parent, issue.parent)
                self._set_fields(issue, {"links": [(relation, keys.get(key, key)) for relation, key in issue.links]})
            self.issues = {issue.key: issue for issue in self.issues.values()}

    def find_project(self, key_or_id: str) -> SiteProject | None:
        matches = (project for project in self.projects.values() if key_or_id in (project.id, *project.former_keys))
        return self.projects.get(key_or_id) or next(matches, None)

    def add_issue(
        self, key: str, summary: str, description: Body = None, *, reporter: str = DEFAULT_USER, **fields: Any
    ) -> SiteIssue:
        """Create an issue. `fields` are `SiteIssue` fields; wiki markup or ADF is converted for the edition."""
        with self.begin_change():
            if key in self.issues:
                raise ValueError(f"{key} exists already")
            issue = SiteIssue(self.generate_id(), key, self.now(), reporter, summary)
            self._set_fields(issue, fields | {"description": description})
            if issue.project not in self.projects:
                self.add_project(issue.project)
            self.issues[key] = self._issues_by_id[issue.id] = issue
            emit_issue_event(self, "created", issue, reporter)
            return issue

    def edit_issue(self, key: str, *, by: str = DEFAULT_USER, **fields: Any) -> None:
        with self.begin_change():
            issue = self.issues[key]
            if changes := self._set_fields(issue, fields):
                issue.updated = self.now()
                issue.changelog.append((by, issue.updated, list(changes)))
                emit_issue_event(self, "updated", issue, by, changes)

    def move_issue(self, key: str, new_key: str, *, by: str = DEFAULT_USER) -> None:
        """Change the issue's key to `new_key`. The id is unchanged and the old key still resolves."""
        with self.begin_change():
            issue = self.issues[new_key] = self._issues_by_id[key] = self.issues.pop(key)
            issue.key, issue.updated = new_key, self.now()
            if issue.project not in self.projects:
                self.add_project(issue.project)
            emit_issue_event(self, "updated", issue, by, {"Key": (key, new_key)})

    def delete_issue(self, key: str, *, by: str = DEFAULT_USER) -> None:
        with self.begin_change():
            emit_issue_event(self, "deleted", self.issues.pop(key), by)

    def add_comment(
        self, key: str, text: Body, *, by: str = DEFAULT_USER, restricted: bool = False, internal: bool = False
    ) -> str:
        with self.begin_change():
            issue = self.issues[key]
            now = issue.updated = self.now()
            comment = IssueComment(self.generate_id(), by, self.convert_body(text), now, now, restricted, internal)
            issue.comments.append(comment)
            emit_comment_event(self, "created", issue, comment)
            return comment.id

    def edit_comment(self, key: str, id: str, text: Body) -> None:
        with self.begin_change():
            issue, comment = self._get_issue_and_comment(key, id)
            comment.body = self.convert_body(text)
            comment.updated = issue.updated = self.now()
            emit_comment_event(self, "updated", issue, comment)

    def delete_comment(self, key: str, id: str) -> None:
        with self.begin_change():
            issue, comment = self._get_issue_and_comment(key, id)
            issue.comments.remove(comment)
            issue.updated = self.now()
            emit_comment_event(self, "deleted", issue, comment)

    def list_comments(self, key: str, *, by: str | None = None) -> list[IssueComment]:
        with self.hold_lock():
            return [comment for comment in self.issues[key].comments if by in (None, comment.author)]

    def attach_to_issue(self, key: str, name: str, data: bytes, *, by: str = DEFAULT_USER) -> SiteFile:
        with self.begin_change():
            issue = self.issues[key]
            issue.updated = self.now()
            file = SiteFile(self.generate_id(), name, [FileVersion(data, by, issue.updated)])
            issue.attachments.append(file)
            emit_issue_event(self, "updated", issue, by, {"Attachment": (None, name)})
            return file

    def detach_from_issue(self, key: str, file: SiteFile, *, by: str = DEFAULT_USER) -> None:
        with self.begin_change():
            issue = self.issues[key]
            issue.attachments.remove(file)
            issue.updated = self.now()
            emit_issue_event(self, "updated", issue, by, {"Attachment": (file.name, None)})

    def list_issue_types(self, project: str | None = None) -> list[str]:
        """Return the untranslated names for one project or for all."""
        declared = (
            name
            for candidate in self.projects.values()
            if project in (None, candidate.key)
            for name in candidate.issue_types
        )
        used = (issue.type for issue in self.issues.values() if project in (None, issue.project))
        return list(dict.fromkeys((*declared, *used)))

    def find_issue(self, key_or_id: str) -> SiteIssue | None:
        issue = self.issues.get(key_or_id.upper()) or self._issues_by_id.get(key_or_id)
        return issue if issue and self.issues.get(issue.key) is issue else None

    def can_browse(self, user: str, issue: SiteIssue) -> bool:
        has_security_access = issue.visible_to is None or user in issue.visible_to
        return has_security_access and self.has_permission(user, issue.project, "BROWSE_PROJECTS")

    def has_permission(self, user: str, project: str, permission: str) -> bool:
        return user != BOT_USER or permission not in self.projects[project].denied_permissions

    def convert_body(self, body: Body) -> Body:
        if not body:
            return None
        if self.cloud:
            return document_to_adf(read_body(body)) if isinstance(body, str) else body
        return convert_to_wiki(body)

    def _set_fields(self, issue: SiteIssue, fields: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
        changes = {}
        for name, value in fields.items():
            before = getattr(issue, name)
            after = self.convert_body(value) if name in ("description", "criteria") else value
            # Comparing deeply nested ADF with `!=` would exceed the recursion limit.
            if encode_json(before) != encode_json(after) if isinstance(after, dict) else before != after:
                changes[name] = (before, after)
                setattr(issue, name, after)
        for _, key in issue.links:
            self._inbound_links.setdefault(key, {})[issue.key] = None
        return changes

    def _get_issue_and_comment(self, key: str, id: str) -> tuple[SiteIssue, IssueComment]:
        issue = self.issues[key]
        return issue, {comment.id: comment for comment in issue.comments}[id]
