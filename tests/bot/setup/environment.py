"""Export a test's settings as environment variables."""

import json

from pydantic import SecretStr


def export_settings(settings, monkeypatch):
    def to_plain_string(value):
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    for name, value in settings.model_dump(exclude_unset=True, exclude_none=True).items():
        text = json.dumps(value, default=to_plain_string) if isinstance(value, dict | list) else to_plain_string(value)
        monkeypatch.setenv(f"STORYTRACE_{name.upper()}", text)
