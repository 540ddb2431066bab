"""Builds content that is nested more deeply than Python's recursion limit allows."""


def build_nested_adf(depth, text="Item"):
    """Return an ADF document with a bullet list that is `depth` levels deep."""
    content = []
    for _ in range(depth):
        paragraph = {"type": "paragraph", "content": [{"type": "text", "text": text}]}
        content = [{"type": "bulletList", "content": [{"type": "listItem", "content": [paragraph, *content]}]}]
    return {"type": "doc", "version": 1, "content": content}


def build_nested_storage(depth, text="Item"):
    """Return the same list in Confluence's storage format."""
    return f"<ul><li>{text}" * depth + "</li></ul>" * depth
