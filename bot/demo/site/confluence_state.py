"""The fake server's Confluence state and the operations on spaces, pages and comments."""

from collections.abc import Iterable

from bot.demo.site.base import DEFAULT_USER, BaseSiteState, Edition
from bot.demo.site.content import FileVersion, Json, PageComment, PageVersion, SiteFile, SitePage, SiteSpace


class ConfluenceState(BaseSiteState):
    def __init__(self, edition: Edition) -> None:
        super().__init__(edition)
        self.spaces: dict[str, SiteSpace] = {}
        self.pages: dict[str, SitePage] = {}
        self.footer_comments: dict[str, PageComment] = {}

    def add_space(self, key: str, name: str = "") -> SiteSpace:
        """Create a space unless it exists. `add_page` also creates a missing space implicitly."""
        with self.begin_change():
            space = SiteSpace(self.generate_id(), key, name or key.title())
            return self.find_space(key) or self.spaces.setdefault(key, space)

    def find_space(self, key: str) -> SiteSpace | None:
        return self.spaces.get(key) or next((space for space in self.spaces.values() if space.api_key == key), None)

    def rename_space(self, old_key: str, new_key: str) -> None:
        """Cloud keeps the original key and adds `new_key` as an alias; Data Center replaces it. The id stays."""
        with self.begin_change():
            self.spaces = {new_key if key == old_key else key: space for key, space in self.spaces.items()}
            space = self.spaces[new_key]
            space.key, space.original_key = new_key, space.api_key if self.cloud else ""
            for page in self.pages.values():
                if page.space == old_key:
                    page.space = new_key

    def restrict_space(self, key: str, users: Iterable[str] | None) -> None:
        with self.begin_change():
            self.spaces[key].readers = None if users is None else list(users)

    def add_page(
        self, space: str, title: str, storage: str, *, parent: str | None = None, by: str = DEFAULT_USER
    ) -> str:
        with self.begin_change():
            page = self._add_content(space, PageVersion(title, storage, by, self.now()), parent, "page")
            self._emit_event("page_created", page, by)
            return page.id

    def add_folder(self, space: str, title: str, *, parent: str | None = None) -> str:
        """Create a Confluence folder, or an empty page on Data Center, which has no folders."""
        with self.begin_change():
            content_type = "folder" if self.cloud else "page"
            return self._add_content(space, PageVersion(title, "", DEFAULT_USER, self.now()), parent, content_type).id

    def edit_page(
        self, id: str, storage: str | None = None, *, title: str | None = None, by: str = DEFAULT_USER
    ) -> int:
        """Add a page version and return its number."""
        with self.begin_change():
            page = self.pages[id]
            text = page.storage if storage is None else storage
            page.versions.append(PageVersion(title or page.title, text, by, self.now()))
            self._emit_event("page_updated", page, by)
            return page.version

    def trash_page(self, id: str, *, by: str = DEFAULT_USER) -> None:
        """Trash the page and attach its children to its parent."""
        with self.begin_change():
            for child in self._get_children(id):
                child.parent = self.pages[id].parent
            self._set_status(id, "trashed", "page_trashed", by)

    def restore_page(self, id: str, *, by: str = DEFAULT_USER) -> None:
        """Undo `trash_page` or `archive_page`. Former children are not reattached."""
        self._set_status(id, "current", "page_restored", by)

    def archive_page(self, id: str, *, by: str = DEFAULT_USER) -> None:
        self._set_status(id, "archived", "page_archived", by)

    def move_page(
        self, id: str, parent: str | None = None, *, space: str | None = None, by: str = DEFAULT_USER
    ) -> None:
        """Move the page with its descendants. No event is sent for the descendants."""
        with self.begin_change():
            page = self.pages[id]
            old_parent, page.parent = page.parent, parent or ""
            destination = self.pages[parent].space if parent else self.add_space(space or page.space).key
            stack = [page]
            while stack:
                moved = stack.pop()
                moved.space = destination
                stack += self._get_children(moved.id)
            self._emit_event("page_moved", page, by, {"oldParent": {"id": int(old_parent)}} if old_parent else {})

    def restrict_page(self, id: str, users: Iterable[str] | None, *, by: str = DEFAULT_USER) -> None:
        """Restrict the page and its descendants to `users`, with no exception for the bot. None lifts it."""
        with self.begin_change():
            page = self.pages[id]
            page.readers = None if users is None else list(users) or [by]
            self._emit_event("content_permissions_updated", page, by)

    def attach_to_page(self, id: str, name: str, data: bytes, *, by: str = DEFAULT_USER) -> str:
        """Add an attachment, or a new version if `name` exists, and return its id."""
        with self.begin_change():
            page = self.pages[id]
            file = next((file for file in page.attachments if file.name == name), None)
            action = "updated" if file else "created"
            if file is None:
                file = SiteFile(self.generate_id(), name, [])
                page.attachments.append(file)
            file.versions.append(FileVersion(data, by, self.now()))
            self._emit_event(f"attachment_{action}", page, by, {"attachments": [{"id": int(file.id)}]})
            return file.id

    def comment_on_page(self, id: str, storage: str, *, by: str = DEFAULT_USER, reply_to: str = "") -> str:
        """Add a comment and return its id. `storage` is wrapped in a paragraph unless it starts with a tag."""
        with self.begin_change():
            body = storage if storage.startswith("<") else f"<p>{storage}</p>"
            comment = PageComment(self.generate_id(), id, by, body, self.now(), reply_to)
            self.pages[id].comments.append(comment)
            self.footer_comments[comment.id] = comment
            self._emit_comment_event("comment_created", comment)
            return comment.id

    def edit_page_comment(self, id: str, storage: str) -> None:
        with self.begin_change():
            comment = self.footer_comments[id]
            comment.body, comment.updated, comment.version = storage, self.now(), comment.version + 1
            self._emit_comment_event("comment_updated", comment)

    def delete_page_comment(self, id: str) -> None:
        with self.begin_change():
            comment = self.footer_comments.pop(id)
            self.pages[comment.page_id].comments.remove(comment)
            self._emit_comment_event("comment_removed", comment)

    def list_page_comments(self, id: str, *, by: str | None = None) -> list[PageComment]:
        with self.hold_lock():
            return [comment for comment in self.pages[id].comments if by in (None, comment.author)]

    def get_page_url(self, id: str) -> str:
        path = f"spaces/{self.pages[id].space}/pages/{id}" if self.cloud else f"pages/viewpage.action?pageId={id}"
        return f"{self.url}{self.confluence_path}/{path}"

    def get_ancestors(self, page: SitePage) -> list[SitePage]:
        """Return the ancestors of `page`, root first."""
        chain = []
        while page.parent:
            page = self.pages[page.parent]
            chain.append(page)
        return chain[::-1]

    def can_view_space(self, user: str, space: SiteSpace) -> bool:
        return space.readers is None or user in space.readers

    def can_read_page(self, user: str, page: SitePage) -> bool:
        allowed = all(
            content.readers is None or user in content.readers for content in (page, *self.get_ancestors(page))
        )
        return allowed and self.can_view_space(user, self.spaces[page.space])

    def _add_content(self, space: str, version: PageVersion, parent: str | None, content_type: str) -> SitePage:
        page = SitePage(self.generate_id(), self.add_space(space).key, [version], parent or "", content_type)
        self.pages[page.id] = page
        return page

    def _get_children(self, id: str) -> list[SitePage]:
        return [page for page in self.pages.values() if page.parent == id]

    def _set_status(self, id: str, status: str, event: str, by: str) -> None:
        with self.begin_change():
            self.pages[id].status = status
            self._emit_event(event, self.pages[id], by)

    def _emit_comment_event(self, event: str, comment: PageComment) -> None:
        details = {"comment": {"id": int(comment.id), "parent": {"id": int(comment.page_id)}}}
        self._emit_event(event, self.pages[comment.page_id], comment.author, details)

    def _emit_event(self, event: str, page: SitePage, by: str, details: Json | None = None) -> None:
        if not self.webhooks.enabled or page.type != "page":
            return
        if self.cloud:
            self.webhooks.enqueue_automation_event(page.id)
            return
        # Only the page events are known from captured deliveries; the others follow Atlassian's description.
        subject = {"page": "page", "content": "content", "attachment": "attachedTo"}.get(event.partition("_")[0])
        envelope = {"timestamp": int(self.now().timestamp() * 1000), "event": event, "userKey": self.get_account_id(by)}
        subject_payload = {subject: {"id": int(page.id)}} if subject else {}
        self.webhooks.enqueue_signed_event("confluence", envelope | subject_payload | (details or {}))
