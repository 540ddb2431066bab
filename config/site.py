"""Connection settings for Jira and Confluence."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, SecretStr


class SiteSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str  # as in the browser, with any context path; Confluence Cloud's ends in /wiki
    api_url: str = ""  # the API gateway, which scoped tokens must use
    user: str = ""  # the e-mail address of a Cloud API token; none for a personal access token
    token: SecretStr
    edition: Literal["cloud", "datacenter"] | None = None
    webhook_secret: SecretStr | None = None
    timeout_seconds: float = 30

    @property
    def is_cloud(self) -> bool:
        return self.edition == "cloud" if self.edition else bool(self.user)


class JiraSettings(SiteSettings):
    criteria_field: str = ""  # id or name
    steps_field: str = "Manual Test Steps"  # Xray on Data Center; used only where it exists
