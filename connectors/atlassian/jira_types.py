"""Matches issue types, whose names Jira translates into the account's language, to the names in the settings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import quote_path_segment, quote_query_literal
from connectors.atlassian.transport import Json, Transport

TypeNames = Mapping[str, Sequence[str]]  # the configured story and test types, by project key


class IssueTypeResolver:
    """`http` gets responses in the account's language; `search` returns the type of each issue that matches JQL."""

    def __init__(self, http: Transport, search: Callable[[str], Iterator[Json]], cloud: bool, names: TypeNames) -> None:
        self._http = http
        self._search = search
        self._cloud = cloud
        self._names = names
        self._all_names = tuple(dict.fromkeys(chain.from_iterable(names.values())))
        self._aliases: dict[tuple[str, str], list[str]] = {}  # by the type's id and reported name

    def resolve_name(self, project_key: str, issue_type: Json) -> str:
        """Return the name of `issue_type` that the project's settings use, or else the name that Jira reported."""
        type_id, name = str(issue_type.get("id", "")), str(issue_type.get("name", ""))
        configured = {type_name.casefold() for type_name in self._names.get(project_key, self._all_names)}
        if not type_id or name.casefold() in configured:
            return name
        aliases = self._aliases.get((type_id, name))
        if aliases is None and (aliases := self._fetch_aliases(type_id)) is not None:
            self._aliases[type_id, name] = aliases
        return next((alias for alias in aliases or () if alias.casefold() in configured), name)

    def _fetch_aliases(self, type_id: str) -> list[str] | None:
        """Return the type's other names, or None if they cannot be determined yet."""
        if str(self._http.confirm_identity().get("locale")).startswith("en"):
            return []
        if self._cloud:  # issues are read in English, so the other name is the translation
            raw = self._http.find(f"rest/api/3/issuetype/{quote_path_segment(type_id)}", required_key="name")
            return [raw["name"]] if raw else []
        # Data Center translates every response, but JQL takes the untranslated name. That needs an indexed issue.
        if self._find_type_id(type_id) is None:
            return None
        return [name for name in self._all_names if self._find_type_id(quote_query_literal(name)) == type_id]

    def _find_type_id(self, jql_operand: str) -> str | None:
        try:
            return next((str(raw["id"]) for raw in self._search(f"issuetype = {jql_operand}")), None)
        except SiteRefusedError as error:
            if error.status != 400:  # 400: no type has that name
                raise
            return None
