"""Titles of pages referenced by Confluence macros must not leak to users who may not view those pages."""

import pytest

from connectors.markup.storage import read_storage
from tests.bot.macro.macro_client import MacroClient, extract_text, start_with_macro
from tests.running_bot import SPACE

SECRET_TITLE = "Layoffs in March"


def create_macro(name):
    link = f'<ac:link><ri:page ri:content-title="{SECRET_TITLE}"/></ac:link>'
    return f'<ac:structured-macro ac:name="{name}"><ac:parameter ac:name="">{link}</ac:parameter></ac:structured-macro>'


@pytest.mark.parametrize("name", ["include", "excerpt-include", "multiexcerpt-include", "attachments", "some-app"])
@pytest.mark.parametrize(
    "container", ["{}", "<h2>On {}</h2>", "<ul><li>{}</li></ul>", "<table><tr><td>a</td><td>{}</td></tr></table>"]
)
def test_no_macro_reveals_a_title(name, container):
    document = read_storage(container.format(create_macro(name)))
    assert "Layoffs" not in repr(document) and document.notes


def test_output_omits_title_of_included_restricted_page(bot):
    site = bot.site
    site.restrict_page(site.add_page(SPACE, SECRET_TITLE, "<p>Ten people leave.</p>"), ["alex", "storytrace"])
    page_id = site.add_page(
        SPACE, "Staff", f"<h2>Shifts</h2><p>A shift lasts at most 8 hours.</p>{create_macro('include')}"
    )
    site.add_issue("LIB-1", "Plan shifts", "As a manager, I want to plan shifts so that the desk is staffed.")
    client = MacroClient(start_with_macro(bot), "ann", page_id)
    outputs = [extract_text(client.ask(request)) for request in ("summarise this page", "search for shifts")]
    outputs.append(extract_text(client.generate_scenarios()))
    outputs.append(client.download("md")[1].decode())
    bot.send_command("LIB-1", "tests Shifts")
    outputs.append(bot.get_bot_comments("LIB-1", "tests")[0])
    assert "8 hours" in outputs[0] and "included page is not read" in outputs[0]
    assert "Layoffs" not in str(outputs)
