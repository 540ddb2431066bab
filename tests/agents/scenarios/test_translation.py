import pytest

from agents.scenarios.records import Scenario
from agents.scenarios.translator import translate_scenarios
from tests.scripted_model import create_verified_model


def build_reply(*numbered):
    return {"lines": [{"number": number, "text": text} for number, text in numbered]}


def translate_title(original, translation):
    model, _ = create_verified_model(build_reply((1, translation)))
    return translate_scenarios([Scenario("TS-1", original, (), ())], "German", model)[0][0].title, model.usage.calls[
        "translation"
    ]


@pytest.mark.parametrize(
    ("original", "translation", "kept"),
    [
        ("It costs EUR 1,200.50.", "Es kostet 1.200,50 €.", "Es kostet 1,200.50 EUR."),
        ("It costs EUR 1,200.50.", "Cela coûte 1\u202f200,50 EUR.", "Cela coûte 1,200.50 EUR."),
        ("It closes at 22:00.", "Il ferme à 22 h 00.", "Il ferme à 22:00."),
        ("Pay 7.50, not 750.", "Zahlen Sie 7,50, nicht 750.", "Zahlen Sie 7.50, nicht 750."),
        ("Wait five minutes.", "Warten Sie 5 Minuten.", None),
        ("Wait five minutes.", "Warten Sie fünf Minuten.", None),
        ('Press "Park".', "Appuyez sur « Park ».", None),
        ("Die PDF-Datei öffnen.", "Open the PDF file.", None),
        ("Add two PDFs.", "Ajoutez deux PDF.", None),
    ],
)
def test_localized_formats_need_no_repair(original, translation, kept):
    assert translate_title(original, translation) == (kept or translation, 1)


@pytest.mark.parametrize(
    ("original", "translation"),
    [
        ("It costs EUR 7.50.", "Es kostet 7,05 EUR."),
        ("It costs EUR 7.50.", "Es kostet 7,50 $."),
        ("Wait five minutes.", "Warten Sie sechs Minuten."),
        ("Wait five minutes.", "Warten Sie 6 Minuten."),
        ("Wait 24 hours.", "Warten Sie 24 Minuten."),
        ("Scan the EAN-13.", "Die EAN scannen, 13."),
    ],
)
def test_a_changed_value_keeps_the_original(original, translation):
    assert translate_title(original, translation) == (original, 2)


def test_lost_negation_is_repaired_once():
    wrong, right = "Die Tür öffnet.", "Die Tür öffnet nicht."
    for repair, expected in ((right, right), (wrong, "The door does not open.")):
        replies = build_reply((1, wrong)), build_reply((1, repair))
        model, _ = create_verified_model(*replies, statuses={wrong: "contradicted"})
        original = Scenario("TS-1", "The door does not open.", (), (), "high")
        (scenario,), untranslated_count = translate_scenarios([original], "German", model)
        assert (scenario.title, scenario.priority, untranslated_count) == (expected, "high", int(repair == wrong))


def test_translation_without_model_adds_a_note(generate_set):
    assert "Not translated into German" in generate_set("A trip has at most 8 stops.", language="German").notes[0]
