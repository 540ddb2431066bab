"""Validates a request to the fake server and its response against Atlassian's OpenAPI specs and the ADF schema."""

import json
import re
from functools import cache

import yaml
from jsonschema import Draft4Validator, validators
from jsonschema.exceptions import best_match

from benchmarks.data import DATA_DIRECTORY
from connectors.atlassian.decoding import decode_json

SPEC_DIRECTORY = DATA_DIRECTORY.parent / "atlassian" / "specs"
ZEPHYR_SPEC = DATA_DIRECTORY.parent / "test-management" / "schemas" / "zephyr-cloud-v2.openapi.yml"

# (request path prefix, spec name, base path that the spec's paths omit)
SPECS_BY_PREFIX = {
    "cloud": [
        ("/zephyr/v2/", "zephyr", "/zephyr/v2"),
        ("/wiki/api/v2/", "confluence-cloud-v2", "/wiki/api/v2"),
        ("/wiki/", "confluence-cloud-v1", ""),
        ("/", "jira-cloud-v3", ""),
    ],
    "datacenter": [
        ("/zephyr/v2/", "zephyr", "/zephyr/v2"),
        ("/confluence/", "confluence-dc", "/confluence"),
        ("/", "jira-dc", "/jira/rest"),
    ],
}

UNSPECIFIED_PATHS = (
    "/xray/",
    "/jira/rest/raven/",
    *(() if ZEPHYR_SPEC.is_file() else ("/zephyr/",)),
    "/rest/webhooks/1.0/webhook",
    "/jira/rest/jira-webhook/1.0/webhooks",
    "/jira/secure/attachment/",
    "/confluence/download/attachments/",
)

MAX_VALIDATED_DEPTH = 40  # of ADF nodes; the validator is recursive

# Errata. Jira Data Center declares an object for operations that return a list:
LIST_OPERATIONS = {
    ("jira-dc", "get", "/api/2/field"),
    ("jira-dc", "get", "/api/2/project"),
    ("jira-dc", "get", "/api/2/project/{projectIdOrKey}/statuses"),
    ("jira-dc", "get", "/api/2/issue/{issueIdOrKey}/remotelink"),
    ("jira-dc", "post", "/api/2/issue/{issueIdOrKey}/attachments"),
    ("jira-cloud-v3", "get", "/rest/api/3/issue/{issueIdOrKey}/remotelink"),  # and so does Cloud, once
}
# Confluence Data Center documents 201 for a read:
STATUS_OVERRIDES = {("confluence-dc", "get", "/rest/api/content/{id}/child/attachment", 200): "201"}
# Most operations omit the error statuses that any operation can return:
COMMON_ERROR_STATUSES = {400, 401, 403, 404}
# Alternatives under `oneOf` overlap (a comment's body matches two), so it is read as `anyOf`.
# These are typed as objects, or as strings, but hold any JSON:
UNTYPED_PROPERTIES = {
    "jira-cloud-v3": [("FieldDetails", "untranslatedName")],  # in the spec's examples, but not in its schema
    "jira-dc": [
        ("IssueBean", "fields"),
        ("IssueUpdateBean", "fields"),
        ("IssueUpdateBean", "update"),
        ("EntityPropertyBean", "value"),
    ],
}


def find_violations(edition, recorded_request, response_body):
    if recorded_request.path.startswith(UNSPECIFIED_PATHS):
        return []
    name, path = next(
        (name, recorded_request.path.removeprefix(base_path))
        for prefix, name, base_path in SPECS_BY_PREFIX[edition]
        if recorded_request.path.startswith(prefix)
    )
    method = recorded_request.method.lower()
    template = next((template for pattern, template in _compile_routes(name, method) if pattern.fullmatch(path)), None)
    if template is None:
        return [f"{recorded_request.method} {recorded_request.path} is not in {name}"]
    operation = (name, method, template)
    problems = [*_validate_request(operation, json.dumps(recorded_request.query), json.dumps(recorded_request.json))]
    if not recorded_request.fault:
        problems += _validate_response(operation, recorded_request.status, response_body)
    return [f"{recorded_request.method} {template}: {problem}" for problem in problems]


def _validate_nullable_type(validator, types, instance, schema):
    if not (instance is None and schema.get("nullable")):
        yield from Draft4Validator.VALIDATORS["type"](validator, types, instance, schema)


def _validate_any_of(validator, branches, instance, schema):
    """Try the branches for the node's type first, which is much faster than trying ADF's dozens of alternatives."""
    kind = instance.get("type") if isinstance(instance, dict) else None
    matching_branches = [branch for branch in branches if re.search(f"[/_]{kind}_", branch.get("$ref", ""))]
    if not any(validator.evolve(schema=branch).is_valid(instance) for branch in matching_branches):
        yield from Draft4Validator.VALIDATORS["anyOf"](validator, branches, instance, schema)


_OpenApiValidator = validators.extend(
    Draft4Validator, {"type": _validate_nullable_type, "anyOf": _validate_any_of, "oneOf": _validate_any_of}
)


@cache
def _load_spec(name):
    if name == "zephyr":
        return _OpenApiValidator(_load_zephyr_spec())
    spec = json.loads((SPEC_DIRECTORY / f"{name}.json").read_text())
    spec.pop("$schema", None)  # it would select the default validator class
    for schema, field in UNTYPED_PROPERTIES.get(name, ()):
        spec["components"]["schemas"][schema]["properties"][field] = {}
    if name == "jira-dc":
        spec["components"]["schemas"]["StringList"] = {"type": "string"}  # declared as an object
    return _OpenApiValidator(spec)


def _load_zephyr_spec():
    spec = yaml.load(ZEPHYR_SPEC.read_text(), yaml.CSafeLoader)
    # Errata. Values are declared as objects, but the spec's examples are scalars and lists:
    spec["components"]["schemas"]["CustomFields"]["additionalProperties"] = {}
    # This parameter was added after the saved version of the spec:
    updated_after = {"name": "updatedAfter", "in": "query", "schema": {"type": "string"}}
    spec["paths"]["/testcases/nextgen"]["get"]["parameters"].append(updated_after)
    return spec


@cache
def _compile_routes(name, method):
    """Sort templates by variable count, so that /content/search does not match /content/{id}."""
    templates = sorted(
        (path for path, item in _load_spec(name).schema["paths"].items() if method in item),
        key=lambda path: path.count("{"),
    )
    return [(re.compile(re.sub(r"\{[^}]+\}", "[^/]+", template)), template) for template in templates]


def _resolve_reference(name, node):
    if "$ref" not in node:
        return node
    target = _load_spec(name).schema
    for segment in node["$ref"].split("/")[1:]:
        target = target[segment]
    return target


def _get_operation_definition(operation):
    name, method, template = operation
    return _load_spec(name).schema["paths"][template][method]


def _validate_instance(name, schema, instance, label):
    error = best_match(_load_spec(name).evolve(schema=schema).iter_errors(instance))
    return [f"{label} at {error.json_path}: {error.message[:200]}"] if error else []


def _get_json_schema(name, body):
    contents = _resolve_reference(name, body).get("content", {})
    return next(
        (content.get("schema", {}) for kind, content in contents.items() if "json" in kind or "*" in kind), None
    )


def _coerce_parameter(name, schema, text):
    schema = _resolve_reference(name, schema)
    if schema.get("type") == "array":
        return [_coerce_parameter(name, schema["items"], part) for part in text.split(",")]
    if schema.get("type") == "boolean":
        return {"true": True, "false": False}.get(text, text)
    return int(text) if schema.get("type") == "integer" and text.isdigit() else text


@cache
def _validate_request(operation, query, body):
    name, definition = operation[0], _get_operation_definition(operation)
    parameters = (_resolve_reference(name, parameter) for parameter in definition.get("parameters", ()))
    declared = {parameter["name"]: parameter for parameter in parameters if parameter["in"] == "query"}
    arguments, payload = json.loads(query), json.loads(body)
    problems = [f"no parameter {key}" for key in arguments.keys() - declared.keys()]
    problems += [
        f"{key} is missing" for key, parameter in declared.items() if parameter.get("required") and key not in arguments
    ]
    for key in arguments.keys() & declared.keys():
        schema = declared[key].get("schema", {})
        problems += _validate_instance(name, schema, _coerce_parameter(name, schema, arguments[key]), key)
    if payload is not None:
        schema = _get_json_schema(name, definition.get("requestBody", {}))
        problems += (
            ["the operation accepts no JSON body"]
            if schema is None
            else _validate_instance(name, schema, payload, "request")
        )
    return problems + _validate_embedded_adf(payload)


@cache
def _validate_response(operation, status, body):
    name = operation[0]
    response_definition = _get_operation_definition(operation)["responses"].get(
        STATUS_OVERRIDES.get((*operation, status), str(status))
    )
    if status in COMMON_ERROR_STATUSES:
        return []
    if response_definition is None:
        return [f"status {status} is not in the spec"]
    schema = _get_json_schema(name, response_definition)
    if not body or schema is None:
        return []
    payload = decode_json(body)
    schema = {"type": "array", "items": schema} if operation in LIST_OPERATIONS else schema
    return _validate_instance(name, schema, payload, "response") + _validate_embedded_adf(payload)


def _measure_depth(document):
    depth, nodes = 0, [document]
    while nodes:
        depth, nodes = depth + 1, [child for node in nodes if node for child in node.get("content") or ()]
    return depth


def _validate_embedded_adf(value):
    """Validate the ADF documents nested in `value`; the OpenAPI specs leave rich text untyped."""
    if isinstance(value, dict) and value.get("type") == "doc":
        return [] if _measure_depth(value) > MAX_VALIDATED_DEPTH else _validate_adf_document(json.dumps(value))
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [problem for child in children for problem in _validate_embedded_adf(child)]


@cache
def _validate_adf_document(text):
    return _validate_instance("adf-full", _load_spec("adf-full").schema, json.loads(text), "ADF")
