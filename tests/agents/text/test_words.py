import pytest

from agents.text.words import contains_quote, detect_language, extract_terms, split_words


def test_numbers_and_times_are_single_tokens():
    assert split_words("Pay 12.50 by 09:30, e-mail_us") == ["pay", "12.50", "by", "09:30", "e", "mail", "us"]


def test_unspaced_scripts_are_split_into_characters():
    assert split_words("図書館 open") == ["図", "書", "館", "open"]


def test_terms_are_stems_without_function_words():
    assert extract_terms("The members are renewing their loans") == extract_terms("member renews loan")
    assert extract_terms("Die Bücher", "german") == extract_terms("Buch", "german")


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("A member can renew a loan if it is not reserved.", "english"),
        ("Ein Mitglied kann die Ausleihe verlängern, wenn sie nicht vorgemerkt ist.", "german"),
        ("Читатель может продлить книгу.", "other"),
        ("Login", "english"),
    ],
)
def test_language_is_detected(text, language):
    assert detect_language(text) == language


@pytest.mark.parametrize(
    ("quote", "found"), [("RENEW a  loan,", True), ("new a loan", False), ("loan a renew", False), ("…", False)]
)
def test_a_quote_is_whole_words_in_order(quote, found):
    assert contains_quote("Members renew a loan online.", quote) is found
