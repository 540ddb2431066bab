"""Confluence macro settings: Forge on Cloud, OAuth on Data Center."""

from pydantic import BaseModel, ConfigDict, Field, SecretStr

APP_ID_PATTERN = r"ari:cloud:ecosystem::app/[0-9a-f-]{36}"


class ForgeSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    app_id: str = Field(pattern=f"^{APP_ID_PATTERN}$")
    cloud_id: str = Field(pattern=r"^[A-Za-z0-9-]+$")
    keys_url: str = "https://forge.cdn.prod.atlassian-dev.net/.well-known/jwks.json"
    gateway_url: str = "https://api.atlassian.com"

    @property
    def api_url(self) -> str:
        """The only URL that receives a reader's token; no request can override it."""
        return f"{self.gateway_url.rstrip('/')}/ex/confluence/{self.cloud_id}"


class OAuthSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    client_id: str = Field(min_length=1)
    client_secret: SecretStr = Field(min_length=16)  # the session encryption key is derived from it


class MacroSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    forge: ForgeSettings | None = None
    oauth: OAuthSettings | None = None
    questions_per_minute: int = Field(10, ge=1)
