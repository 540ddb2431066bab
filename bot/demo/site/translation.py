"""Jira's translation of names into the account's language. JQL and `clauseNames` stay untranslated."""

from flask import has_request_context, request

from bot.demo.site.jira_store import JiraStore

# Test data, not Atlassian's wording: each name differs from the English one.
TRANSLATIONS = {
    "de": {
        "Story": "Anwendererzählung",
        "Test": "Testfall",
        "Task": "Aufgabe",
        "Bug": "Fehler",
        "Sub-task": "Unteraufgabe",
        "To Do": "Zu erledigen",
        "Done": "Fertig",
        "Acceptance Criteria": "Abnahmebedingungen",
        "Story Points": "Story-Punkte",
        "Epic Link": "Epic-Verknüpfung",
        "Manual Test Steps": "Manuelle Testschritte",
        "relates to": "bezieht sich auf",
        "blocks": "blockiert",
        "is blocked by": "wird blockiert von",
        "tests": "testet",
        "is tested by": "wird getestet von",
        "clones": "klont",
        "is cloned by": "wird geklont von",
    },
}


def translate_name(site: JiraStore, name: str) -> str:
    """Translate `name` into the account's language. Only Cloud lets a request override the language."""
    language = site.language
    if site.cloud and has_request_context() and request.headers.get("X-Force-Accept-Language") == "true":
        language = request.headers.get("Accept-Language", language)[:2]
    return TRANSLATIONS.get(language, {}).get(name, name)
