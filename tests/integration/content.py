"""The text that the integration tests write."""

STORY = """As a member, I want to borrow books so that I can read them at home.

h3. Acceptance criteria
* A member can borrow at most 8 books at a time.
* Borrowing is refused when the member's card has expired."""


def build_rules(book_limit):
    """Return a specification in Confluence's storage format."""
    return f"<h2>Loans</h2><p>A member may borrow at most {book_limit} books at a time. A loan lasts 21 days.</p>"


def _build_text(text, *marks):
    return {"type": "text", "text": text} | ({"marks": list(marks)} if marks else {})


def _build_node(node_type, *content, **attributes):
    return {"type": node_type, "content": list(content)} | ({"attrs": attributes} if attributes else {})


def _build_paragraph(*content):
    return _build_node("paragraph", *(_build_text(part) if isinstance(part, str) else part for part in content))


def _build_mention(project):
    if not project.is_cloud:
        return f"[~{project.account['name']}]"
    return {
        "type": "mention",
        "attrs": {"id": project.account["accountId"], "text": f"@{project.account['displayName']}"},
    }


def build_mention_command(project, command):
    """Return a comment that addresses `command` to the bot with a mention."""
    if not project.is_cloud:
        return f"{_build_mention(project)} {command}"
    return _build_node("doc", _build_paragraph(_build_mention(project), f" {command}")) | {"version": 1}


def build_rich_story(project):
    """Return a description in the edition's format. The line with the limit has marks, a link and a mention."""
    mention, url = _build_mention(project), "https://example.com/loans"
    if not project.is_cloud:
        return f"""As a _member_, I want to borrow books so that I can read them at home.

h3. Acceptance criteria
* A [member|{url}] can borrow at most *8 books* at a time.\\\\ Agreed with {mention}.
* Borrowing is refused when the card is {{color:#ff0000}}expired{{color}} → “Zurück” & <retry>.

||Desk||Opens||
|North|{{{{weekdays}}}}|

{{panel}}Keep the receipt.{{panel}}

{{code:json}}{{"desk": "north"}}{{code}}"""
    link, red = {"type": "link", "attrs": {"href": url}}, {"type": "textColor", "attrs": {"color": "#ff0000"}}
    criteria = (
        _build_paragraph(
            *("A ", _build_text("member", link), " can borrow at most ", _build_text("8 books", {"type": "strong"})),
            *(" at a time.", {"type": "hardBreak"}, "Agreed with ", mention, "."),
        ),
        _build_paragraph(
            "Borrowing is refused when the card is ", _build_text("expired", red), " → “Zurück” & <retry>."
        ),
    )
    rows = (
        _build_node("tableRow", *(_build_node(cell_type, _build_paragraph(cell)) for cell in cells))
        for cell_type, cells in (
            ("tableHeader", ("Desk", "Opens")),
            ("tableCell", ("North", _build_text("weekdays", {"type": "code"}))),
        )
    )
    member = _build_text("member", {"type": "em"})
    return _build_node(
        "doc",
        _build_paragraph("As a ", member, ", I want to borrow books so that I can read them at home."),
        _build_node("heading", _build_text("Acceptance criteria"), level=3),
        _build_node("bulletList", *(_build_node("listItem", criterion) for criterion in criteria)),
        _build_node("table", *rows),
        _build_node("panel", _build_paragraph("Keep the receipt."), panelType="info"),
        _build_node("codeBlock", _build_text('{"desk": "north"}'), language="json"),
    ) | {"version": 1}
