"""Reply schemas in the subset of JSON Schema that strict servers accept, and the JSON within a reply."""

import json
import re
from typing import Any

from pydantic import BaseModel, ValidationError

JsonSchema = dict[str, Any]

PORTABLE_KEYWORDS = ("type", "description", "enum")
OMITTED_KEYWORDS = ("default", "title", "discriminator", "required", "additionalProperties", "$defs")
_REASONING_BLOCK = re.compile(
    r"<(think|thinking|thought)>.*?(?:</\1>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z)"
    # Some chat templates put the opening tag into the prompt, so the reply has only the closing one.
    r"|(?![{`]).*?</think>(?=\s*[{`])",
    re.DOTALL,
)
_CODE_FENCE = re.compile(r"```(?:json)?\s*(\{.*\})\s*```", re.DOTALL | re.IGNORECASE)
_STRUCTURAL_ERROR = re.compile(r"json_invalid|missing|literal_error|enum|\w+_type")


# `LanguageModel.ask` accepts only subclasses, and `doctor` tries every subclass that a module of `agents` defines.
class ReplySchema(BaseModel):
    pass


def build_strict_schema(reply_schema: type[BaseModel]) -> JsonSchema:
    """Return the schema of `reply_schema` with every property required, no `default` and no `$ref`.

    Constraints such as `maxLength` move into the description: Azure refuses them, and pydantic still enforces them.
    """
    root = reply_schema.model_json_schema()

    def convert_node(node: JsonSchema, ancestors: tuple[str, ...]) -> JsonSchema:
        if reference := node.get("$ref"):
            if reference in ancestors:
                raise TypeError(f"The reply schema {reply_schema.__name__} must not be recursive.")
            siblings = {keyword: value for keyword, value in node.items() if keyword != "$ref"}
            return convert_node(root["$defs"][reference.rpartition("/")[2]] | siblings, (*ancestors, reference))
        if "prefixItems" in node or (node.get("type") == "object" and "properties" not in node):
            raise TypeError(
                f"The reply schema {reply_schema.__name__} must use lists and models, not dicts or fixed tuples."
            )
        strict: JsonSchema = {}
        constraints = []
        for keyword, value in node.items():
            if keyword == "properties":
                properties = {name: convert_node(child, ancestors) for name, child in value.items()}
                strict |= {"properties": properties, "required": list(properties), "additionalProperties": False}
            elif keyword == "items":
                strict["items"] = convert_node(value, ancestors)
            elif keyword in ("anyOf", "oneOf"):
                strict["anyOf"] = [convert_node(child, ancestors) for child in value]
            elif keyword == "const":
                strict["enum"] = [value]
            elif keyword in PORTABLE_KEYWORDS:
                strict[keyword] = value
            elif keyword not in OMITTED_KEYWORDS:
                constraints.append(f"{keyword}: {value}")
        if constraints:
            strict["description"] = f"{strict.get('description', '')} ({', '.join(constraints)})".lstrip()
        return strict

    return convert_node(root, ())


def extract_json(text: str) -> str:
    """Return `text` without a leading reasoning block and a Markdown code fence. Unfinished reasoning gives ""."""
    text = text.strip()
    if reasoning := _REASONING_BLOCK.match(text):
        text = text[reasoning.end() :].strip()
    fenced = None if text.startswith("{") else _CODE_FENCE.search(text)
    return fenced[1] if fenced else text


def has_schema_structure(text: str, reply_schema: type[BaseModel]) -> bool:
    """Whether a server that enforces the strict form of `reply_schema` could have written the reply `text`."""
    text = extract_json(text)
    try:
        reply_schema.model_validate_json(text)
    except ValidationError as error:
        if any(_STRUCTURAL_ERROR.fullmatch(detail["type"]) for detail in error.errors()):
            return False
    # Fields with defaults would let an object with guessed property names pass.
    return set(json.loads(text)) <= set(build_strict_schema(reply_schema)["properties"])
