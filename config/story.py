"""Story review settings."""

from pydantic import BaseModel, ConfigDict, field_validator


class StorySettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    issue_types: tuple[str, ...] = ("Story", "User Story")
    # Example: "As a {role}, I want {need}, so that {benefit}." If empty, the backlog's most common form is used.
    template: str = ""
    checks_off: tuple[str, ...] = ()
    vague_words: tuple[str, ...] = ()
    solution_words: tuple[str, ...] = ()
    allowed_words: tuple[str, ...] = ()  # never reported as vague or as a solution
    criteria_headings: tuple[str, ...] = ()
    max_points: float = 13

    @field_validator("template")
    @classmethod
    def _validate_template(cls, template: str) -> str:
        placeholder_counts = [template.count(placeholder) for placeholder in ("{role}", "{need}", "{benefit}")]
        if template and (placeholder_counts != [1, 1, 1] or template.count("{") != 3 or template.count("}") != 3):
            raise ValueError("must hold {role}, {need} and {benefit} once each, and no other braces")
        return template
