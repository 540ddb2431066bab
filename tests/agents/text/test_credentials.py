import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.text.credentials import MASK, list_masked_values, mask_credentials, mask_document, mask_test
from connectors.markup.markdown import read_markdown
from connectors.records import Step, TestCase

SECRET = "Wint3r!Sun"


@pytest.mark.parametrize(
    "text",
    [
        f"password: {SECRET}",
        f"The admin password is {SECRET}.",
        f"The password of the service account is '{SECRET}'",
        f"pw: {SECRET}",
        f"PW={SECRET}",
        f"Password:\n{SECRET}",
        f"pswd {SECRET}",
        f"user: ann, pass: {SECRET}, then save",
        f'SMTP_PASS="{SECRET}"',
        f"login ann / {SECRET}",
        f"Sign in as ann@example.org/{SECRET}.",
        f"DB_PASSWORD={SECRET}",
        f'{{"api_key": "{SECRET}"}}',
        f"postgres://app:{SECRET}@db.example.org/app",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_credential_is_masked_once(text):
    assert SECRET not in mask_credentials(text)
    assert mask_credentials(text).count(MASK) == 1
    assert mask_credentials(mask_credentials(text)) == mask_credentials(text)


@pytest.mark.parametrize("token", ["AKIA" + "Q7" * 8, "ghp_" + "a1B2" * 9, "Zx81Kq0Lm3Np9Rs2Tu7Vw4Yz6Ab5Cd"])
def test_token_is_detected_by_its_format(token):
    assert mask_credentials(f"Call it with {token} for now") == f"Call it with {MASK} for now"


@pytest.mark.parametrize(
    "text",
    [
        "A password has at least 12 characters.",
        "The token expires after 90-minute idle periods, see ABC-123.",
        "Password: must differ from the last four",
        "Passwords are hashed with SHA-256.",
        "Passwords are hashed with Argon2id.",
        "Password hashing: Argon2id or PBKDF2-HMAC-SHA256",
        "The token is an OAuth2.0 JWT, Base64url-encoded",
        'The message for a wrong password is "Try again in 15 minutes".',
        'A wrong password shows "3 attempts left".',
        "day pass: 24 hours",
        "Day pass: 12.50EUR",
        "Pass: yes",
        "Pass: TC-DECK-01",
        "login within 30s",
        "Login with SAML2 / OAuth2",
        "The login page /api/v2/session2 and login api/users2/session",
        "PW-12 needs Firefox120",
        "Tokens are issued by Auth0.",
        "API_TYPES.PERMANENT_RADIO_NETWORK_INFO_TABLE",
    ],
)
def test_prose_about_passwords_is_not_masked(text):
    assert mask_credentials(text) == text


@pytest.mark.parametrize("secret", ["Argon2024", "Sha256!x", "hunter2"])
def test_a_secret_after_or_like_the_name_of_an_algorithm_is_masked(secret):
    assert mask_credentials(f"The password (Argon2id) is {secret}") == f"The password (Argon2id) is {MASK}"


REQUIREMENTS = "min.10 8-20chars 10min 3600s EUR12.50 /auth/reset-v2 ERR-401 HTTP401 OAuth2 SHA-256 JWT/RS256"
WEAK_PASSWORDS = "48151623 12345678s 2024summer ADMIN123 SUMMER-2024 my_secret Max2024 hmac-key-1 P@ssw0rd.x ab/cd12"


def mask_cell(header, value):
    (row,) = mask_document(read_markdown(f"| User | {header} |\n|---|---|\n| ann | {value} |")).blocks
    return row.cells[1]


@pytest.mark.parametrize("value", REQUIREMENTS.split())
def test_a_requirement_is_readable_in_every_position(value):
    for text in (f"Password: {value}", f"Token: {value} per user", f"token={value}"):
        assert mask_credentials(text) == text
    assert mask_cell("Token", value) == value


@pytest.mark.parametrize("value", WEAK_PASSWORDS.split())
def test_an_assigned_password_that_resembles_a_term_is_masked(value):
    assert mask_credentials(f"Password: {value}") == f"Password: {MASK}"
    assert mask_cell("Password", value) == MASK


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("pw '{}'", "Red Fox 30!"),
        ('Admin password is "{}".', "blue Horse 42!"),
        ("Test accounts (pw: {})", "Hx7!depot22"),
        ("pw: {}", "Hx7(depot)"),
    ],
)
def test_the_mask_replaces_exactly_the_secret(template, secret):
    assert mask_credentials(template.format(secret)) == template.format(MASK)


def test_a_qualified_header_masks_only_password_like_cells():
    assert mask_cell("Password (QA)", SECRET) == mask_cell("Password PROD", SECRET) == MASK
    assert mask_cell("Password rule", "mandatory") == "mandatory"
    assert mask_cell("Token lifetime", "90days") == "90days"


def test_a_column_of_passwords_is_masked():
    document = read_markdown("| User | Password |\n|---|---|\n| ann | sunflower |\n| ben | tulip |")
    assert [block.cells for block in mask_document(document).blocks] == [("ann", MASK), ("ben", MASK)]


@pytest.mark.parametrize(
    "text", ["The password stored in {0} works", "Change the password from {0} to {0}x.", "password for İnes: {0}"]
)
def test_every_password_like_word_after_the_name_is_masked(text):
    assert "Winter" not in mask_credentials(text.format("Winter2027"))


def test_a_private_key_is_masked_across_paragraphs_and_a_mention_of_its_header_hides_nothing_else():
    header, footer = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
    assert "abcdef" not in mask_document(read_markdown(f"{header}\n\nabcdef\n\n{footer}")).text
    assert "A loan lasts" in mask_document(read_markdown(f"A key starts with {header}\n\nA loan lasts 21 days.")).text


def test_a_password_in_the_data_cell_is_masked_unless_its_step_is_about_a_length():
    steps = (Step("Sign in with the password", "Winter2027"), Step("Set a password of 9 characters", "Winter202"))
    masked = mask_test(TestCase("T-1", "Password length", steps=steps))
    assert [step.data for step in masked.steps] == [MASK, "Winter202"]


@given(st.lists(st.sampled_from(["password", "pw", ":", "=", '"', " ", " ", "\n", "is", SECRET]), max_size=12))
def test_the_masked_values_restore_the_original(parts):
    original = "".join(parts)
    masked = mask_credentials(original)
    assert masked.replace(MASK, "{}").format(*list_masked_values(original, masked)) == original
