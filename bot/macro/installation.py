"""Generates the files that an administrator installs in Confluence: the Forge app or the user macro."""

import base64
import hashlib
import re
from pathlib import Path

from config.errors import InputError
from config.macro import APP_ID_PATTERN
from connectors import forge

FRONTEND_DIRECTORY = Path(__file__).with_name("front")
DATACENTER_FRONTEND_DIRECTORY = Path(__file__).with_name("datacenter_front")
FORGE_APP_DIRECTORY = Path(forge.__file__).with_name("app")
UNREGISTERED_APP_ID = "ari:cloud:ecosystem::app/00000000-0000-0000-0000-000000000000"
USER_MACRO_FILE_NAME = "storytrace.vm"

# Excludes characters that are special in YAML, HTML or Velocity, into which the URL is interpolated.
_BASE_URL_PATTERN = re.compile(r"https://[A-Za-z0-9.-]+(:[0-9]+)?(/[A-Za-z0-9._~-]+)*")


def validate_base_url(url: str) -> str:
    if not url:
        raise InputError("The macro needs the bot's public address. Set public_url, or give --url https://...")
    if not _BASE_URL_PATTERN.fullmatch(url := url.strip().rstrip("/")):
        raise InputError(
            f"{url} is not a plain https address. Readers' tokens travel to it, so put the bot behind TLS."
        )
    return url


def write_forge_app(output_directory: Path, base_url: str, app_id: str | None) -> str:
    """Write the app to `output_directory` and return its id. Without `app_id`, keep the id from `forge register`."""
    manifest = output_directory / "manifest.yml"
    existing_manifest = manifest.read_text(encoding="utf-8") if manifest.exists() else ""
    if output_directory.exists() and any(output_directory.iterdir()) and not _is_storytrace_app(output_directory):
        raise InputError(
            f"{output_directory} holds other files, which could be overwritten. Name a new or empty directory."
        )
    app_id = app_id or next(iter(re.findall(APP_ID_PATTERN, existing_manifest)), UNREGISTERED_APP_ID)
    files = {name: FORGE_APP_DIRECTORY / name for name in ("manifest.yml", "package.json", "bridge.js")}
    files |= {
        f"static/{source.name}": source for source in (*FRONTEND_DIRECTORY.iterdir(), FORGE_APP_DIRECTORY / "host.js")
    }
    (output_directory / "static").mkdir(parents=True, exist_ok=True)
    for name, source in files.items():
        text = source.read_text(encoding="utf-8").replace("@APP_ID@", app_id).replace("@BASE_URL@", base_url)
        (output_directory / name).write_text(text, encoding="utf-8")
    return app_id


def write_user_macro(output_directory: Path, base_url: str) -> Path:
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / USER_MACRO_FILE_NAME).write_text(render_user_macro(base_url), encoding="utf-8")
    return output_directory / USER_MACRO_FILE_NAME


def render_user_macro(base_url: str) -> str:
    # The script runs inside Confluence's pages. Its integrity digest prevents the bot from serving different code.
    digest = base64.b64encode(
        hashlib.sha384((DATACENTER_FRONTEND_DIRECTORY / "frame.js").read_bytes()).digest()
    ).decode()
    template = (DATACENTER_FRONTEND_DIRECTORY / USER_MACRO_FILE_NAME).read_text(encoding="utf-8")
    return template.replace("@BASE_URL@", base_url).replace("@DIGEST@", digest)


def _is_storytrace_app(output_directory: Path) -> bool:
    package = output_directory / "package.json"
    return package.exists() and '"storytrace-macro"' in package.read_text(encoding="utf-8")
