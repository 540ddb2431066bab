"""Converts a Word equation to linear text, so that the fraction 1/2 is not read as 12."""

from connectors.files.docx.package import Element, get_local_name

M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"

_PREFIX_OPERATORS = {"num": "", "den": "/", "sup": "^", "sub": "_"}


def linearize_equation(element: Element) -> str:
    name = get_local_name(element)
    if name == "t":
        return element.text or ""
    parts = [text for part in element if (text := linearize_equation(part))]
    text = "".join(parts)
    if name in _PREFIX_OPERATORS and text:
        return _PREFIX_OPERATORS[name] + (text if text.isalnum() else f"({text})")
    if name == "d":
        return _get_symbol(element, "begChr", "(") + ", ".join(parts) + _get_symbol(element, "endChr", ")")
    if name == "rad":
        return f"{''.join(parts[:-1])}√({''.join(parts[-1:])})"
    if name == "nary":
        return _get_symbol(element, "chr", "∫") + " ".join(parts)
    if name in ("m", "mr", "eqArr", "func"):
        return " ".join(parts)
    return f"({text})" if name == "f" else text


def _get_symbol(element: Element, name: str, default: str) -> str:
    symbol = element.find(f"*/{M}{name}")
    return default if symbol is None else symbol.get(f"{M}val", default)
