"""With a model, a review is a conversation: `apply`, `refine` and `dismiss` each bring it closer to its end."""

import re

import pytest

from tests.agents.story.scripted_team import ScriptedTeam, build_change, build_finding
from tests.scripted_model import ScriptedChat

STORY = "As a member, I want to rate a film, so that others choose well."
CHANGES = [build_change("The rating is shown with the film", "rate a film"), build_change("A guest is refused")]


@pytest.fixture
def team():
    return ScriptedTeam(engineer={"changes": CHANGES, "questions": ["Which scale?"]})


@pytest.fixture
def chat(cloud_lib, team):
    chat = ScriptedChat(team)
    cloud_lib.start(chat)
    cloud_lib.site.edit_issue("LIB-3", description=STORY)
    cloud_lib.run_pending_jobs()
    return chat


def get_review(bot):
    return bot.get_bot_comments("LIB-3", "review")[0]


def test_an_applied_rewrite_settles_and_keeps_its_assumptions_on_offer(cloud_lib, chat, team):
    team.reassessment = {
        "withdrawn": [{"candidate": 1, "quote": "The rating is shown"}],
        "findings": [build_finding("ambiguous", "choose well")],
    }
    assert "no assumption a7" in cloud_lib.send_command("LIB-3", "apply a7")
    cloud_lib.send_command("LIB-3", "apply")
    assert "rating is shown" in cloud_lib.site.issues["LIB-3"].text
    assert "guest" not in cloud_lib.site.issues["LIB-3"].text
    assert "A guest is refused" in get_review(cloud_lib) and "Vague" not in get_review(cloud_lib)
    assert "to be confirmed" in cloud_lib.send_command("LIB-3", "apply")
    cloud_lib.send_command("LIB-3", "apply a1")
    assert "guest" in cloud_lib.site.issues["LIB-3"].text and "no open findings" in get_review(cloud_lib)
    prompt_count = len(chat.prompts)
    cloud_lib.send_command("LIB-3", "review")
    assert len(chat.prompts) == prompt_count == 5


def test_an_answer_is_a_source_of_the_next_suggestion(cloud_lib, chat, team):
    team.engineer = {"changes": [build_change("A rating has 1 to 5 stars", "1 to 5 stars")]}
    assert "now has a suggestion" in cloud_lib.send_command("LIB-3", "refine the scale is:\n\n1 to 5 stars")
    assert "A rating has 1 to 5 stars" in get_review(cloud_lib) and "your answer (1)" in get_review(cloud_lib)
    assert "Which scale?" in chat.prompts[3]


def test_refine_without_a_model_says_so(cloud_lib):
    assert "needs a language model" in cloud_lib.send_command("LIB-3", "refine make it shorter")


def test_a_dismissed_finding_stays_dismissed_in_other_words(cloud_lib, chat, team):
    team.owner = {"findings": [build_finding("ambiguous", "rate a film", message="Rating is unclear.")]}
    cloud_lib.site.edit_issue("LIB-3", description=f"{STORY} Books follow later.")
    cloud_lib.run_pending_jobs()
    finding_id = re.search(r"storytrace dismiss \w+ (\w+)", get_review(cloud_lib))[1]
    cloud_lib.send_command("LIB-3", f"dismiss {finding_id}")
    team.owner = {"findings": [build_finding("ambiguous", "I want to rate", message="Say what rating means.")]}
    cloud_lib.site.edit_issue("LIB-3", description=f"{STORY} Music follows later.")
    cloud_lib.run_pending_jobs()
    assert "No criteria" in get_review(cloud_lib) and "Vague" not in get_review(cloud_lib)


def test_apply_creates_the_named_stories_of_a_split(cloud_lib, chat, team):
    split = [
        {"title": name, "sentence": f"As a member, I want {name}.", "criteria": ["It is listed"]}
        for name in ("maps", "games")
    ]
    team.owner, team.engineer = {"findings": [build_finding("too_big", "rate a film")], "split": split}, None
    cloud_lib.site.edit_issue("LIB-3", description=f"{STORY} Maps and games too.")
    cloud_lib.run_pending_jobs()
    assert "Name the stories" in cloud_lib.send_command("LIB-3", "apply")
    first_id = re.search(r"storytrace apply (s\w+)", get_review(cloud_lib))[1]
    key = re.search(r"Created (LIB-\d+)", cloud_lib.send_command("LIB-3", f"apply {first_id}"))[1]
    assert "I want maps" in cloud_lib.site.issues[key].text and "It is listed" in cloud_lib.site.issues[key].text
