"""Classifies an exact step's expected result, so that tests do not depend on a template's wording."""

from config.words import load_word_lists


def get_outcome(step, language="english"):
    """Return the name of the template of `step.expected`, such as "refused", or "" if it is the source's own text."""
    rights = load_word_lists("scenarios_languages")[language]["templates"]
    templates = load_word_lists("scenarios_forms")[language]["results"] | {
        name: rights[name] for name in ("allowed", "denied")
    }
    prefixes = {name: template.partition("{")[0] for name, template in templates.items()}
    return next((name for name, prefix in prefixes.items() if prefix and step.expected.startswith(prefix)), "")
