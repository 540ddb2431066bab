"""Language model and embedding model settings."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

DEFAULT_CONTEXT_TOKENS = 8192
MIN_CONTEXT_TOKENS = 1024


class LanguageModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = ""  # filled from the top-level `model`
    base_url: str | None = None
    api_key: SecretStr | None = None
    vision_name: str = ""
    context_tokens: int = Field(DEFAULT_CONTEXT_TOKENS, ge=MIN_CONTEXT_TOKENS)
    reply_tokens: int | None = Field(None, ge=16)
    reasoning_effort: str = ""  # the valid values differ by server
    parallel_calls: int = Field(8, ge=1, le=64)
    daily_tokens: int = Field(2_000_000, ge=0)
    timeout_seconds: float = Field(300, gt=0)
    temperature: float | None = None  # reasoning models reject any value
    language: str = ""
    prompts: Path | None = None

    @model_validator(mode="after")
    def validate_reply_tokens(self) -> "LanguageModelSettings":
        if self.reply_tokens and self.reply_tokens > self.context_tokens // 2:
            raise ValueError(
                f"reply_tokens ({self.reply_tokens}) must be at most half of context_tokens ({self.context_tokens})"
            )
        return self


class EmbeddingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = "Xenova/all-MiniLM-L6-v2"
    base_url: str = ""  # an OpenAI-compatible endpoint, used instead of a local model
    api_key: SecretStr | None = None
