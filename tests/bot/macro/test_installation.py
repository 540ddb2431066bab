"""The `storytrace macro` command and the Forge app that it generates."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock
from flask import Flask

from bot.macro.installation import FORGE_APP_DIRECTORY, UNREGISTERED_APP_ID, write_forge_app
from bot.store.database import compute_digest
from bot.web.server import BackgroundServer
from config.directories import get_cache_directory

URL = "https://bot.example.com"
APP_ID = "ari:cloud:ecosystem::app/12345678-1234-4234-8234-123456789abc"

VALIDATION_SCRIPT = """
const forge = require("@forge/manifest");
const events = require("./node_modules/@forge/manifest/out/mapping/product-event-to-scope-mapping.json").mapping;
const triggers = new forge.ProductTriggerValidationProcessor();
Promise.all([forge.validate(false, "manifest.yml"), triggers.process("manifest.yml")])
  .then((results) => console.log(JSON.stringify({
    errors: results.flatMap((result) => result.errors ?? []).filter((error) => error.level === "error"),
    manifest: results[0].manifestObject.yamlContent,
    events: events.map((event) => event.productEvent),
  })));
"""
# Stub of the bridge that Forge injects into the frame before the app's scripts run.
BRIDGE_STUB_SCRIPT = """
window.calls = [];
window.__bridge = { async callBridge(name, input) {
  calls.push([name, input]);
  const html = '<p><a href="https://wiki.example/p#Limits">Limits</a></p>';
  const body = input?.method === "POST" ? { id: "q1" } : { state: "done", html };
  return { success: true, payload: { status: 200, headers: {}, body } };
} };
"""


def run_command(directory, *command):
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def built_app(tmp_path_factory):
    if not (npm := shutil.which("npm")):
        pytest.skip("Node.js and npm are not installed")
    directory = tmp_path_factory.mktemp("forge")
    write_forge_app(directory, URL, APP_ID)
    packages = get_cache_directory(f"forge-{compute_digest((FORGE_APP_DIRECTORY / 'package.json').read_text())[:8]}")
    with FileLock(packages / "lock"):
        if not (packages / "installed").exists():
            shutil.copy(directory / "package.json", packages)
            installed = run_command(packages, npm, "install", "--no-package-lock", "--no-audit", "--fetch-retries=0")
            if "network" in installed.stderr or "ECONNREFUSED" in installed.stderr:
                pytest.skip("The npm registry cannot be reached")
            assert installed.returncode == 0, installed.stderr
            (packages / "installed").touch()
    (directory / "node_modules").symlink_to(packages / "node_modules")
    built = run_command(directory, npm, "run", "build")
    assert built.returncode == 0, built.stderr
    return directory


def test_atlassians_validator_accepts_the_manifest(built_app):
    validated = run_command(
        built_app, "node", "-e", VALIDATION_SCRIPT
    )  # @forge/manifest is a dependency of @forge/bridge
    assert validated.returncode == 0, validated.stderr
    report = json.loads(validated.stdout)
    manifest, scopes = report["manifest"], report["manifest"]["permissions"]["scopes"]
    assert report["errors"] == []
    # Not checked by the validator:
    assert set(manifest["modules"]["trigger"][0]["events"]) <= set(report["events"])
    assert manifest["remotes"][0]["baseUrl"] == URL
    assert "read:app-user-token" in scopes and all(scope.startswith("read:") for scope in scopes)


def test_the_built_front_end_works_with_atlassians_bridge(built_app, browser):
    app = Flask(__name__, static_folder=built_app / "static", static_url_path="")
    app.after_request(
        lambda response: response.headers.set("Content-Security-Policy", "default-src 'self'") or response
    )
    server = BackgroundServer(app)
    try:
        browser.add_init_script(BRIDGE_STUB_SCRIPT)
        browser.goto(f"{server.url}/index.html")
        browser.get_by_label("Your question").fill("What is the limit?")
        browser.keyboard.press("Enter")
        browser.get_by_role("link", name="Limits").click()
        calls = browser.evaluate("calls")
    finally:
        server.stop()
    assert [name for name, _ in calls] == ["enableTheming", "invoke", "invoke", "navigate"]
    assert calls[1][1]["path"] == "/macro/api/questions" and calls[1][1]["body"]["question"] == "What is the limit?"
    assert calls[3][1] == {"url": "https://wiki.example/p#Limits", "type": "new-tab"}


def test_regenerating_preserves_the_registered_app_id(storytrace):
    assert "forge register" in storytrace("macro", "app", "--url", f"{URL}/").out
    manifest = Path("app/manifest.yml")
    manifest.write_text(manifest.read_text().replace(UNREGISTERED_APP_ID, APP_ID))
    assert "forge register" not in storytrace("macro", "app", "--url", "https://new.example.com").out
    assert APP_ID in manifest.read_text() and 'baseUrl: "https://new.example.com"' in manifest.read_text()
    assert not list(Path("app").glob("*lock*"))


def test_url_and_edition_default_to_settings(storytrace):
    Path("storytrace.toml").write_text(f'public_url = "{URL}"\n[confluence]\nurl = "https://wiki.example"\ntoken = "t"')
    assert f"{URL}/macro/signed-in" in storytrace("macro", "out").out
    assert f'src="{URL}/macro/?page=${{content.id}}"' in Path("out/storytrace.vm").read_text()


@pytest.mark.parametrize("url", ["", "http://bot.example.com", "bot.example.com", f'{URL}/"$x', f"{URL}?a=1"])
@pytest.mark.parametrize("edition", ["cloud", "datacenter"])
def test_only_a_plain_https_url_is_accepted(storytrace, url, edition):
    result = storytrace("macro", "app", "--url", url, "--edition", edition)
    assert result.status == 2 and "https" in result.err and not Path("app").exists()


def test_unrelated_output_directory_is_not_overwritten(storytrace):
    Path("package.json").write_text("{}")
    result = storytrace("macro", ".", "--url", URL)
    assert result.status == 2 and "empty directory" in result.err and Path("package.json").read_text() == "{}"
