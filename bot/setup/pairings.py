"""Ask for the project and space pairings, their quoting permission and the acceptance criteria field."""

import re
from functools import cached_property
from itertools import islice
from urllib.parse import unquote_plus

from bot.setup.checks.site import check_permissions
from bot.setup.terminal import (
    ask_until_valid,
    ask_yes_no,
    parse_choice,
    parse_choices,
    print_choices,
    print_error,
    print_heading,
    print_wrapped,
)
from config.errors import InputError
from config.settings import Pairing
from config.site import JiraSettings
from connectors.atlassian.confluence import Confluence
from connectors.atlassian.jira import Jira, connect_jira
from connectors.atlassian.records import Container

MAX_SAMPLED_ISSUES = 50
NO_FIELD = "none"

_TITLE_IN_URL = re.compile(r"/display/([^/]+)/([^/?#]+)")
_CRITERIA_NAME = re.compile(r"accept|criteri|akzeptanz|kriteri|critère|^acs?$", re.IGNORECASE)


class PagePicker:
    """Resolves a URL, title or id to a page in the given spaces."""

    def __init__(self, confluence: Confluence, spaces: list[str]) -> None:
        self._confluence = confluence
        self._spaces = spaces

    def ask_for_pages(self, question: str) -> list[str]:
        page_ids: list[str] = []
        while page_id := ask_until_valid(
            "  Another, or Enter to go on" if page_ids else f"{question}, or Enter for none", self._parse_page_id
        ):
            page_ids.append(page_id)
        return list(dict.fromkeys(page_ids))

    @cached_property
    def _titles_by_space(self) -> dict[str, dict[str, str]]:
        list_pages = self._confluence.list_pages
        return {key: {page.id: page.title for page in list_pages(space)} for key, space in self._containers.items()}

    @cached_property
    def _containers(self) -> dict[str, Container]:
        return {key: space for key in self._spaces if (space := self._confluence.find_space_by_key(key))}

    def _parse_page_id(self, answer: str) -> str:
        if not answer:
            return ""
        page = self._confluence.get_page(self._confluence.parse_page_id(answer) or self._find_id_by_title(answer))
        if page is None:
            raise InputError("The bot's account sees no such page; check the address and the page's restrictions.")
        if page.space_id not in {space.id for space in self._containers.values()}:
            raise InputError(f"That page is in {page.space}; choose one in {' or '.join(self._spaces)}.")
        if self._confluence.get_ancestry(page.id).restricted:
            raise InputError(
                "That page has a view restriction, so the bot would never use it; lift it or choose another."
            )
        print_wrapped(f"  Found {page.title!r}.")
        return page.id

    def _find_id_by_title(self, answer: str) -> str:
        if match := _TITLE_IN_URL.search(answer):
            space = parse_choice(unquote_plus(match[1]), dict.fromkeys(self._containers, ""), "paired space")
            return parse_choice(unquote_plus(match[2]), self._titles_by_space[space], "page")
        if answer.startswith(("http://", "https://")):
            raise InputError("That address names no page of this Confluence; open the page and copy its address.")
        return parse_choice(
            answer,
            {page_id: title for titles in self._titles_by_space.values() for page_id, title in titles.items()},
            "page",
        )


def ask_for_pairings(jira: Jira, confluence: Confluence | None, default_projects: list[str]) -> list[Pairing]:
    print_heading("Projects")
    while not (projects := jira.list_projects()):
        print_error("The bot's account sees no project. Give it Browse Projects in Jira.")
        ask_until_valid("Press Enter to look again", str)
    print_wrapped("The bot reads only what you name here.")
    print_choices(projects)

    def parse_answer(answer: str) -> list[str]:
        if selected_projects := parse_choices(answer, projects, "project"):
            return selected_projects
        raise InputError("Name at least one project.")

    selected_projects = ask_until_valid(
        "Projects, separated by commas", parse_answer, ", ".join(projects if len(projects) == 1 else default_projects)
    )
    spaces = confluence.list_spaces() if confluence else {}
    if confluence and not spaces:
        print_error("The bot's account sees no space. Let it view one, then run `storytrace init` again.")
    pairings = []
    for project in selected_projects:
        if (permission_result := check_permissions(jira, project)).status != "ok":
            print_error(f"{permission_result.detail} {permission_result.fix}")
        if confluence and spaces:
            print_heading(f"{project}: {projects[project]}")
            pairings.append(_ask_for_pairing(project, confluence, spaces))
        else:
            pairings.append(Pairing(project=project, may_quote=False))
    return pairings


def ask_for_criteria_field(settings: JiraSettings, projects: list[str]) -> str:
    print_heading("Acceptance criteria")
    fields = connect_jira(settings).list_fields()
    candidate_names = list(dict.fromkeys(name for name in fields.values() if _CRITERIA_NAME.search(name)))
    hint = (
        f"Jira has {', '.join(map(repr, candidate_names))}."
        if candidate_names
        else "No field of your Jira looks like one for them."
    )
    print_wrapped(f"Criteria in a story's description are always read. {hint}")

    def parse_answer(answer: str) -> str:
        if answer.casefold() == NO_FIELD:
            return ""
        # Store a name instead of its id: each team-managed project has a separate field with that name.
        field = answer if answer in fields else parse_choice(answer, {name: name for name in fields.values()}, "field")
        jira = connect_jira(settings.model_copy(update={"criteria_field": field}))
        for project in projects:
            list(islice(jira.list_issues(project), MAX_SAMPLED_ISSUES))  # raises if the field is not a text field
        return field

    return ask_until_valid(
        f"Field that holds criteria, or '{NO_FIELD}'", parse_answer, candidate_names[0] if candidate_names else NO_FIELD
    )


def _ask_for_pairing(project: str, confluence: Confluence, space_names: dict[str, str]) -> Pairing:
    print_choices(space_names)
    spaces = ask_until_valid(
        f"Spaces that specify {project}, or Enter for none", lambda text: parse_choices(text, space_names, "space")
    )
    if not spaces:
        print_wrapped(f"With no space, {project} gets story reviews, but no change alerts and no answers.")
        return Pairing(project=project, may_quote=False)
    space_list = " and ".join(spaces)
    print_wrapped(
        f"\nEveryone who can open a {project} ticket can read the bot's comments.\n"
        f"  yes: comments quote sentences from {space_list}.\n"
        "  no:  comments only link to the pages. Choose this if you are not sure.\n"
        "Pages with a view restriction are never quoted or named."
    )
    may_quote = ask_yes_no(f"May everyone who can open {project} tickets read {space_list}?")
    print_wrapped("\nThese pages are optional and make the advice better. Give an address or a title.")
    picker = PagePicker(confluence, spaces)
    # Rewrites quote the vision pages, so they require may_quote.
    vision_pages = picker.ask_for_pages("Vision or MVP page") if may_quote else []
    plan_pages = picker.ask_for_pages("Test plan page")
    return Pairing(
        project=project, spaces=spaces, may_quote=may_quote, vision_pages=vision_pages, plan_pages=plan_pages
    )
