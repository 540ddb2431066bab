"""Exact checks of a model's text against its input: links, keys, mentions and quantities."""

import re
from collections.abc import Iterable, Sequence

from agents.text.quantities import find_unsupported_quantities
from agents.verification.quantities import DeclaredQuantity, detect_shared_language, find_quantity_problems

_REFERENCE = re.compile(
    r"""(?:\b[a-zA-Z][\w+]*://|\b(?:www\.|mailto:))[^\s<>|\]"“”]*[^\s<>|\]"“”'.,;:!?)*]  # URL
      | (?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+                                    # email address
      | (?<![\w.-])(?:[\w-]+\.)+(?:com|org|net|io)\b(?:/[^\s<>|\]"]*\w)?            # URL without a scheme
      | \[~[^\]\s]+\] | (?<!\w)@\w+(?:[.-]\w+)*                                     # mention
      | (?<![\w-])[A-Z][A-Z0-9_]{1,9}-[1-9]\d*(?![\w-])                             # ticket key
    """,
    re.VERBOSE,
)
_EXAMPLE_ADDRESS = re.compile(r"[\w.+-]+@example\.(?:com|org|net)")  # reserved by RFC 2606
_KEY = re.compile(r"(?<![\w-])([A-Z][A-Z0-9_]{1,9})-[1-9]\d*(?![\w-])")
_LIST_NUMBER = re.compile(r"^[ \t]*\d{1,2}[.)](?=\s)", re.MULTILINE)


def find_invented_facts(
    text: str, sources: Iterable[str], declared: Sequence[DeclaredQuantity] = ()
) -> tuple[str, ...]:
    """Return one problem, worded for a repair request, for each fact of `text` that nothing accounts for.

    A URL, key or mention must be in `sources`. A quantity must be in `sources` or be correctly `declared`.
    Example data in the shape of a key, such as ORD-1001, may be `declared` too.
    """
    source_text = "\n".join(sources)
    example_keys = _find_example_keys(declared, source_text)
    problems = [
        f"{reference} is not in the input"
        for reference in _find_missing_references(text, source_text)
        if not _EXAMPLE_ADDRESS.fullmatch(reference) and reference not in example_keys
    ]
    problems += find_quantity_problems(_remove_identifiers(text), _REFERENCE.sub(";", source_text), declared)
    return tuple(dict.fromkeys(problems))


def find_lost_facts(original: str, rewrite: str, attachment_names: Iterable[str] = ()) -> tuple[str, ...]:
    """Return one problem for each quantity, URL, key, mention and attachment name that only `original` has."""
    lost_quantities = find_unsupported_quantities(
        _remove_identifiers(original), _remove_identifiers(rewrite), detect_shared_language(original, rewrite)
    )
    lost_facts = [
        *_find_missing_references(original, rewrite),
        *(name for name in attachment_names if name in original and name not in rewrite),
        *(quantity.text for quantity in lost_quantities),
    ]
    return tuple(f"keep {fact} from the original" for fact in dict.fromkeys(lost_facts))


def _find_example_keys(declared: Sequence[DeclaredQuantity], source_text: str) -> set[str]:
    """Return the keys declared as examples, except those that could be tickets of a project in `source_text`."""
    projects = set(_KEY.findall(source_text))
    matches = (match for entry in declared if entry.kind == "example" for match in _KEY.finditer(entry.text))
    return {match[0] for match in matches if match[1] not in projects}


def _find_missing_references(text: str, other_text: str) -> list[str]:
    known_references = set(_REFERENCE.findall(other_text))
    # A key also occurs as the end of its ticket's URL.
    known_references |= {reference.rpartition("/")[2] for reference in known_references}
    return [reference for reference in _REFERENCE.findall(text) if reference not in known_references]


def _remove_identifiers(text: str) -> str:
    """Remove the digits that are not quantities."""
    return _LIST_NUMBER.sub("", _REFERENCE.sub(";", text))
