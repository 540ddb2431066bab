"""Terminal input and output. An invalid answer prints the error and repeats the question."""

import getpass
import shutil
import sys
import textwrap
from collections.abc import Callable, Mapping
from typing import TypeVar

from rapidfuzz import fuzz, process, utils

from config.errors import InputError
from connectors.atlassian.errors import SiteError

AnswerT = TypeVar("AnswerT")

MAX_LINE_WIDTH = 100
MAX_LISTED_CHOICES = 20  # more would push the question off the screen
MIN_SUGGESTION_SCORE = 70


def print_wrapped(text: str = "") -> None:
    """Print `text`, wrapping each line at its indentation and never splitting a URL or a secret."""
    width = min(shutil.get_terminal_size().columns, MAX_LINE_WIDTH)
    for raw_line in text.split("\n"):
        line = "".join(filter(str.isprintable, raw_line))  # remote names may contain escape sequences
        indent = " " * (len(line) - len(line.lstrip()))
        print(textwrap.fill(line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False))


def print_heading(text: str) -> None:
    print(f"\n{text}\n{'-' * len(text)}")


def print_error(cause: object) -> None:
    print_wrapped(f"  ! {cause}")


def ask_until_valid(question: str, parse_answer: Callable[[str], AnswerT], default: str = "") -> AnswerT:
    prompt = f"{question} [{default}]: " if default else f"{question}: "
    while True:
        try:
            return parse_answer(input(prompt).strip() or default)
        except (InputError, SiteError) as error:
            print_error(error)


def ask_for_secret(question: str, *, required: bool = True) -> str:
    read_input = getpass.getpass if sys.stdin.isatty() else input
    while True:
        secret = read_input(f"{question} (hidden): ").strip()
        if not (secret.isascii() and secret.isprintable()) or " " in secret:
            print_error("That holds spaces or other characters that no token has; copy it again.")
        elif secret or not required:
            return secret
        else:
            print_error("Nothing was entered. Paste it and press Enter; it stays invisible.")


def ask_yes_no(question: str, default: bool | None = None) -> bool:
    choices = {True: "Y/n", False: "y/N", None: "yes/no"}[default]

    def parse_answer(answer: str) -> bool:
        is_confirmed = {"y": True, "yes": True, "n": False, "no": False, "": default}.get(answer.lower())
        if is_confirmed is None:
            raise InputError("Please answer yes or no.")
        return is_confirmed

    return ask_until_valid(f"{question} ({choices})", parse_answer)


def require_nonempty(answer: str) -> str:
    if not answer:
        raise InputError("This needs an answer.")
    return answer


def print_choices(names_by_key: Mapping[str, str]) -> None:
    keys = sorted(names_by_key, key=lambda key: (key.startswith("~"), key))[:MAX_LISTED_CHOICES]  # personal spaces last
    width = max(map(len, keys), default=0)
    for key in keys:
        print_wrapped(f"  {key:<{width}}  {names_by_key[key]}")
    if len(names_by_key) > len(keys):
        print_wrapped(f"  ... and {len(names_by_key) - len(keys)} more, which you can name too")


def parse_choice(answer: str, names_by_key: Mapping[str, str], kind: str) -> str:
    """Return the key of the single entry in `names_by_key` whose key or name matches `answer`."""
    normalized_answer = answer.strip().casefold()
    matching_keys = [key for key in names_by_key if key.casefold() == normalized_answer]
    matching_keys = matching_keys or [
        key for key, name in names_by_key.items() if name.strip().casefold() == normalized_answer
    ]
    if len(matching_keys) > 1:
        raise InputError(f"More than one {kind} is called {answer!r}; give one of {', '.join(matching_keys)}.")
    if matching_keys:
        return matching_keys[0]
    suggestions = process.extract(
        answer,
        dict(names_by_key),
        scorer=fuzz.WRatio,
        processor=utils.default_process,
        limit=3,
        score_cutoff=MIN_SUGGESTION_SCORE,
    )
    hint = (
        f"Did you mean {' or '.join(repr(name) for name, *_ in suggestions)}?" if suggestions else "Check the spelling."
    )
    raise InputError(f"The bot's account sees no {kind} {answer!r}. {hint}")


def parse_choices(answer: str, names_by_key: Mapping[str, str], kind: str) -> list[str]:
    """Return the keys for the comma-separated choices in `answer`. Keys may also be space-separated."""
    if answer.casefold() in {name.casefold() for name in names_by_key.values()}:
        return [parse_choice(answer, names_by_key, kind)]
    words = answer.replace(",", " ").split()
    has_only_keys = {word.casefold() for word in words} <= {key.casefold() for key in names_by_key}
    parts = words if has_only_keys else [part.strip() for part in answer.split(",") if part.strip()]
    return list(dict.fromkeys(parse_choice(part, names_by_key, kind) for part in parts))
