"""Parsing of real bodies from Atlassian products."""

import json
import re

from connectors.markup.body import read_body
from connectors.markup.storage import read_storage


def find_bodies(value):
    if isinstance(value, dict):
        for key, inner in value.items():
            is_text = key in ("description", "body") and isinstance(inner, str) and inner.strip()
            yield from [inner] if is_text else find_bodies(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from find_bodies(inner)


def find_words(text):
    return set(re.findall(r"[^\W\d_]+", text))


def collect_document_words(document):
    headers = (name for block in document.blocks for name in block.header)
    return find_words(" ".join([document.text, *headers, *(reference.target for reference in document.references)]))


def test_every_visible_word_of_the_storage_samples_is_parsed(shared):
    hidden_pattern = (
        r"<(ac:parameter|ac:placeholder|ac:task-(?:id|uuid|status)|ac:adf-attribute|del|s|time)\b[^>]*(?<!/)>.*?</\1>"
    )
    paths = list((shared / "atlassian/samples/storage").iterdir())
    assert paths
    for path in paths:
        source = path.read_text()
        visible_text = re.sub(r"<!\[CDATA\[|<[^<>]*>|&#?\w+;", " ", re.sub(hidden_pattern, " ", source))
        assert find_words(visible_text) <= collect_document_words(read_storage(source)), path.name


def test_every_jira_body_of_the_samples_is_read(shared):
    samples = shared / "atlassian/samples"
    sample_bodies = [json.loads(path.read_text()) for path in samples.glob("adf/*")]
    sample_bodies += [path.read_text() for path in samples.glob("wiki/*")]
    sample_bodies += [
        body for path in samples.glob("jira-webhooks/*") for body in find_bodies(json.loads(path.read_text()))
    ]
    assert sample_bodies
    assert all(read_body(body).text for body in sample_bodies)


def test_real_descriptions_lose_only_what_is_struck_out(shared):
    markup = r"\{(?:code|noformat|color|quote|panel)[^}]*\}|\b(?:h\d|bq)\.|(?<=\s)-\w[^-]*\S-(?!\w)"
    for row in (shared / "data/stories/jira_deepse/issues.jsonl").read_text().splitlines():
        description = json.loads(row)["description"] or ""
        assert find_words(re.sub(markup, " ", description)) <= collect_document_words(read_body(description))
