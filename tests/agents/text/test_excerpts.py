from agents.text.excerpts import extract_excerpt, join_limited, truncate_characters


def test_excerpt_marks_only_truncated_ends():
    text = "one two three (4) five six."
    assert extract_excerpt(text, 15, 16, 1) == "…three (4) five…"
    assert extract_excerpt(text, 15, 16, 2) == "…two three (4) five six."
    assert (truncate_characters(text, 8), truncate_characters(text, len(text))) == ("one two…", text)


def test_truncated_list_reports_the_omitted_count():
    assert (join_limited("abcd", 2), join_limited("ab", 2)) == ("a, b and 2 more", "a, b")
