"""Settings from `storytrace.toml`, overridden by `STORYTRACE_*` environment variables."""

import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from config.errors import InputError
from config.macro import MacroSettings
from config.models import EmbeddingSettings, LanguageModelSettings
from config.site import JiraSettings, SiteSettings
from config.story import StorySettings
from config.test_management import TestManagementSettings

# Conventional environment variables, mapped to the path of the setting that each overrides.
STANDARD_ENVIRONMENT_VARIABLES = {
    "DATABASE_URL": ("database_url",),
    "QDRANT_URL": ("qdrant_url",),
    "QDRANT_API_KEY": ("qdrant_api_key",),
    "PORT": ("port",),
    "OPENAI_BASE_URL": ("llm", "base_url"),
    "OPENAI_API_KEY": ("llm", "api_key"),
}
TABLE_NAMES = ("llm", "embeddings", "jira", "confluence", "macro", "story", "test_management")
MIN_MISSPELLING_SIMILARITY = 0.85  # difflib similarity ratio between a variable name and a setting name


class Pairing(BaseModel):
    """A Jira project and the Confluence spaces that specify it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    project: str
    spaces: list[str] = []
    # Whether all who can browse the project may read the spaces. No default, since a wrong one could leak text.
    may_quote: bool
    vision_pages: list[str] = []
    plan_pages: list[str] = []
    test_types: list[str] = ["Test", "Test Case"]
    approvers: list[str] = []
    max_alerts: int = Field(25, ge=1)
    story: StorySettings | None = None

    @field_validator("project")
    @classmethod
    def _normalize_project_key(cls, key: str) -> str:
        return key.strip().upper()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STORYTRACE_", env_nested_delimiter="__", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: user_data_path("storytrace"))
    database_url: SecretStr | None = None
    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    public_url: str = ""
    webhook_url_token: SecretStr | None = Field(None, min_length=16)
    console_password: SecretStr | None = Field(None, min_length=12)
    metrics_token: SecretStr | None = None
    log_level: Literal["DEBUG", "INFO", "WARNING"] = "INFO"

    dry_run: bool = False
    label: str = "storytrace-impact"
    quiet_seconds: float = Field(30, ge=0)
    poll_seconds: float = Field(300, gt=0)
    retry_seconds: float = Field(5, gt=0)
    heartbeat_seconds: float = Field(15, gt=0)
    keep_days: int = Field(30, ge=1)
    parallel_jobs: int = Field(4, ge=1)

    model: str = ""
    llm: LanguageModelSettings = LanguageModelSettings()
    embeddings: EmbeddingSettings = EmbeddingSettings()
    jira: JiraSettings | None = None
    confluence: SiteSettings | None = None
    test_management: TestManagementSettings | None = None
    macro: MacroSettings = MacroSettings()
    story: StorySettings = StorySettings()
    pairings: list[Pairing] = []

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @field_validator("pairings")
    @classmethod
    def _validate_unique_projects(cls, pairings: list[Pairing]) -> list[Pairing]:
        if len({pairing.project for pairing in pairings}) < len(pairings):
            raise ValueError("a project is paired twice; list all its spaces in one pairing")
        return pairings

    @property
    def language_model(self) -> LanguageModelSettings | None:
        return self.llm.model_copy(update={"name": self.model}) if self.model else None

    @property
    def spaces(self) -> list[str]:
        return list(dict.fromkeys(space for pairing in self.pairings for space in pairing.spaces))

    def get_pairing(self, project: str) -> Pairing | None:
        return next((pairing for pairing in self.pairings if pairing.project == project), None)

    def require_site(self) -> JiraSettings:
        if not (self.jira and self.pairings):
            raise InputError("No Jira site and project are set up. Run `storytrace init`, or try `storytrace demo`.")
        if self.spaces and not self.confluence:
            raise InputError("Spaces are paired, but no Confluence site is set up. Run `storytrace init`.")
        return self.jira


def get_settings_path() -> Path:
    return Path(os.environ.get("STORYTRACE_SETTINGS", "storytrace.toml"))


def load_settings() -> Settings:
    path = get_settings_path()
    if "STORYTRACE_SETTINGS" in os.environ and not path.is_file():
        raise InputError(f"STORYTRACE_SETTINGS names {path}, which is not a file.")
    _reject_misspelled_variables()
    try:
        values: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        for variable, (*table, name) in STANDARD_ENVIRONMENT_VARIABLES.items():
            if value := os.environ.get(variable):
                target = values.setdefault(table[0], {}) if table else values
                if isinstance(target, dict):  # otherwise validation reports that it is no table
                    target[name] = value
        return Settings(**values)
    except ValidationError as error:
        messages = (
            f"{'.'.join(map(str, details['loc']))}: {_format_validation_error(details)}" for details in error.errors()
        )
        raise InputError(f"Wrong setting in {path} or the environment. {'; '.join(messages)}") from error
    except (SettingsError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The settings in {path} or the environment cannot be read: {error}") from error


def _reject_misspelled_variables() -> None:
    """Reject near-miss names: a typo in DRY_RUN would enable posting. Ignore other names, which Kubernetes may set."""
    for variable in (name for name in os.environ if name.upper().startswith("STORYTRACE_")):
        name = variable.lower().removeprefix("storytrace_")
        prefix = next((table for table in TABLE_NAMES if name.startswith(f"{table}_")), "")
        suffix = name.removeprefix(f"{prefix}_")
        if name.partition("__")[0] not in Settings.model_fields:
            if prefix and suffix:
                raise InputError(
                    f"{variable} is no setting. Did you mean STORYTRACE_{prefix.upper()}__{suffix.upper()}?"
                )
            if close_matches := get_close_matches(name, Settings.model_fields, 1, MIN_MISSPELLING_SIMILARITY):
                raise InputError(f"{variable} is no setting. Did you mean STORYTRACE_{close_matches[0].upper()}?")


def _format_validation_error(details: ErrorDetails) -> str:
    if details["type"] == "too_short":
        return f"needs at least {details['ctx']['min_length']} characters"
    if details["type"] != "extra_forbidden":
        return details["msg"]
    is_misplaced = details["loc"][-1] in Settings.model_fields
    return "belongs above the first [table]" if is_misplaced else "there is no such setting"
