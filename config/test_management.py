"""Settings of the test management tool: the `[test_management]` table."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

from config.test_tools import ToolName

__all__ = ["DEFAULT_URLS", "TOOL_LABELS", "TestManagementSettings", "ToolName"]

TOOL_LABELS: dict[ToolName, str] = {
    "xray-cloud": "Xray Cloud",
    "xray-datacenter": "Xray Data Center",
    "zephyr-cloud": "Zephyr Scale Cloud",
}
DEFAULT_URLS: dict[ToolName, str] = {
    "xray-cloud": "https://xray.cloud.getxray.app",
    "xray-datacenter": "",  # it uses the URL and the token of `[jira]`
    "zephyr-cloud": "https://api.zephyrscale.smartbear.com/v2",
}
REQUIRED_SECRETS: dict[ToolName, tuple[str, ...]] = {
    "xray-cloud": ("client_id", "client_secret"),
    "xray-datacenter": (),
    "zephyr-cloud": ("token",),
}


class TestManagementSettings(BaseModel):
    __test__ = False  # not a pytest class

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    tool: ToolName
    url: str = ""  # empty for DEFAULT_URLS[tool]; data residency prefixes the host, as in eu.xray.cloud.getxray.app
    token: SecretStr | None = None
    client_id: SecretStr | None = None
    client_secret: SecretStr | None = None
    timeout_seconds: float = Field(30, gt=0)
    calls_per_5_minutes: int = Field(300, ge=1)  # Xray Cloud's rate limit; 1000 on its Enterprise plan
    link_type: str = "Tests"  # Xray Data Center's coverage link type; Xray Cloud reports its own

    @model_validator(mode="after")
    def _validate_secrets(self) -> Self:
        if missing := [name for name in REQUIRED_SECRETS[self.tool] if not getattr(self, name)]:
            variables = " and ".join(f"STORYTRACE_TEST_MANAGEMENT__{name.upper()}" for name in missing)
            raise ValueError(f"{self.tool} needs {variables}")
        return self

    @property
    def base_url(self) -> str:
        return (self.url or DEFAULT_URLS[self.tool]).rstrip("/")
