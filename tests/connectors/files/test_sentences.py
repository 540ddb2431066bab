import pytest

from connectors.sentences import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["It follows Mary T. Okafor.", "Loans are free."],
        ["It was written by J. R. Okafor.", "Loans are free."],
        ["See Appendix B.", "Members pay nothing."],
        ["Go to Desk B.", "The clerk helps."],
        ["It is stored in column B.", "Members see it."],
        ["3a. The card has expired.", "3a1. The desk renews it."],
        ["Go on at step 3a.", "The desk renews it."],
    ],
)
def test_initials_and_step_numbers_end_no_sentence(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mo-Fr 6-16 Uhr, Sa nur n. Vereinb.", "Defekte Paletten werden nicht getauscht."],
        ["Pflichtfeld bei Defekt, mind. 10 Zeichen.", "Der Rest ist frei."],
        ["Rückgabe innerh. 14 Tagen, sonst folgt eine Rechnung."],
        ["Das gilt i.d.R. Montag, u. U. Dienstag, z. B. Mittag.", "Preise sind zzgl. Versand."],
        ["Die Lieferung dauert voraussichtl. 3 Werktage.", "Sie ist frei."],
        ["The check runs every 4 h.", "The clerk signs it."],
        ["Loans are free.", "3 books may be borrowed."],
        ["Loans are free.", "4.2 The desk renews them."],
    ],
)
def test_abbreviations_end_no_sentence(sentences):
    assert split_sentences(" ".join(sentences)) == sentences
