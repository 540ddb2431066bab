"""Pretrained model files: downloaded once, then read from the cache without network access."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokenizers import CompiledTokenizer, Tokenizer

from config.directories import get_cache_directory
from config.errors import ServiceUnavailableError


class ModelDownloadError(ServiceUnavailableError):
    """The hub could not be reached or refused, or the cache directory is not writable."""


@contextmanager
def translate_download_errors(model: str) -> Iterator[Path]:
    """Yield the cache directory for models, and raise ModelDownloadError if the block fails."""
    message = f"The model {model} could not be downloaded. The administrator must allow one download from Hugging Face."
    try:
        cache_directory = get_cache_directory("models")
    except OSError as error:
        raise ModelDownloadError(message, admin_detail=f"Its cache directory cannot be created: {error}.") from None
    try:
        yield cache_directory
    except Exception as error:  # noqa: BLE001  # the hub, its HTTP library and fastembed share no base class
        detail = f"Or copy {cache_directory} from a machine that has it. The cause was {type(error).__name__}."
        # The cause is not chained, because a logged traceback would print its paths and URLs.
        raise ModelDownloadError(message, admin_detail=detail) from None


def fetch_model_file(model: str, revision: str, name: str) -> Path:
    """Return the file `name` at the commit `revision`. If it is cached, the hub is not contacted."""
    with translate_download_errors(model) as cache_directory:
        # A direct cache lookup avoids importing huggingface_hub, which takes longer than loading the model.
        cached_path = cache_directory / f"models--{model.replace('/', '--')}" / "snapshots" / revision / name
        if cached_path.exists():
            return cached_path
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(model, name, revision=revision, cache_dir=cache_directory))


def load_tokenizer(model: str, revision: str) -> CompiledTokenizer:
    """Return the tokenizer of `model`, with padding and truncation disabled."""
    tokenizer = Tokenizer.from_file(fetch_model_file(model, revision, "tokenizer.json"))
    tokenizer.padding = tokenizer.truncation = None
    return tokenizer.compile()
