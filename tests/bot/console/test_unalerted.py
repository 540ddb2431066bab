"""The alerts page shows what an edit did not alert about."""

from tests.bot.console.console_client import start_and_sign_in
from tests.bot.test_alerts import edit_page
from tests.impact_model import create_impact_model


def test_what_the_model_withdrew_stays_visible(lib):
    lib.start()
    lib.start(create_impact_model({})[1])
    edit_page(lib)
    assert not lib.get_bot_comments("LIB-1", "alert")
    text = " ".join(start_and_sign_in(lib).get_page("/alerts").get_texts("//section"))
    assert "withdrawn by the language model" in text and "LIB-1 : a proposal for the change in Loans" in text
