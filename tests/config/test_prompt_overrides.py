import shutil
from pathlib import Path

import pytest

from config.errors import InputError
from config.prompts import BUILT_IN_DIRECTORY
from config.prompts.overrides import validate_overrides


def write_override(directory, name, text):
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    (directory / name).write_text(text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("trace/search.md", "Search for $test."),
        ("impact/judge.md", "$change $candidates"),
        ("story/wording_rules.md", "No synonyms."),
        ("trace/judge.md", "Judge $pairs."),
        ("scenarios/write.md", "Rewrite $draft."),
        ("story/product_owner.md", "A story costs $5."),
        ("story/plan.toml", '[[step]]\nagent="a"\nsubtask="b"\nwrites="story"'),
    ],
)
def test_an_unusable_override_is_refused_with_its_name_and_the_upgrade_step(tmp_path, name, text):
    write_override(tmp_path, name, text)
    with pytest.raises(InputError, match=rf"{name}.*Copy the current files"):
        validate_overrides(tmp_path)


def test_a_copy_of_the_built_in_files_may_have_story_prompts_that_its_plan_names(tmp_path):
    directory = shutil.copytree(BUILT_IN_DIRECTORY, tmp_path / "prompts")
    plan = (directory / "story/plan.toml").read_text().replace("product_owner", "lawyer")
    write_override(directory, "story/plan.toml", plan)
    write_override(directory, ".history/old.md", "$old")
    with pytest.raises(InputError, match=r"story/lawyer\.md"):
        validate_overrides(directory)
    write_override(directory, "story/lawyer.md", "You charge $$5.")
    validate_overrides(directory)


def test_a_missing_override_directory_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a directory"):
        validate_overrides(tmp_path / "missing")


@pytest.mark.parametrize("arguments", [["doctor", "--json"], ["review", "stories.csv"]])
def test_a_command_refuses_an_override_of_another_agent(storytrace, monkeypatch, tmp_path, arguments):
    write_override(tmp_path / "prompts", "trace/search.md", "Search for $test.")
    Path("stories.csv").write_text("Issue key,Summary\nLIB-1,Renewal\n")
    monkeypatch.setattr("openai.OpenAI", lambda **options: pytest.fail("A client was created."))
    monkeypatch.setenv("STORYTRACE_MODEL", "unused")
    monkeypatch.setenv("STORYTRACE_LLM__PROMPTS", str(tmp_path / "prompts"))
    result = storytrace(*arguments)
    assert result.status != 0 and "trace/search.md" in result.out + result.err
