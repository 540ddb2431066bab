import pytest

from connectors.markup.html import read_html


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        (".old{text-decoration:line-through}", "5 days"),
        ("<!-- p > span.old, #x {text-decoration-line: underline LINE-THROUGH} -->", "5 days"),
        ("body > p .a.old{text-decoration:line-through}", "5 days"),
        ("style + p > .old, b + .old, b ~ .old, body > .old{text-decoration:line-through}", "75 days"),
        ("@media screen{.old{text-decoration:line-through}}", "5 days"),
        ("p .old{text-decoration:none} .old{text-decoration:line-through}", "75 days"),
        ("/* .old{text-decoration:line-through} */", "75 days"),
        (".old:hover, .old::before, li .old{text-decoration:line-through}", "75 days"),
        ("@media print{.old{text-decoration:line-through}} $${text-decoration:line-through}", "75 days"),
    ],
)
def test_style_sheet_strikes_text_by_the_cascade(css, expected):
    assert read_html(f'<style>{css}</style><p><span class="a old">7</span>5 days</p>').text == expected


def test_struck_cell_keeps_its_column():
    html = '<table><tr><th>Old</th><th>New</th></tr><tr><td style="text-decoration:line-through">7</td><td>5</td>'
    assert [block.cells for block in read_html(html).blocks] == [("", "5")]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('$250<span class="mark">1</span> each', "$250 each"),
        ('<b>$250</b><span style="vertical-align: super">2</span>', "$250"),
        ("250<sup>1,2</sup>", "250"),
        ('30<sup><a href="#note">2</a></sup> days', "30 days"),
        ("5 m<sup>2</sup> on the 4<sup>th</sup>", "5 m^2 on the 4th"),
    ],
)
def test_footnote_mark_is_omitted_and_an_exponent_is_kept(html, expected):
    assert read_html(f"<style>.mark{{vertical-align:super}}</style><p>{html}</p>").text == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<span class="off">7</span>5 days', "5 days"),
        ('<span hidden>7</span><b style="visibility: hidden">7</b>5 days<noscript>Enable it</noscript>', "5 days"),
        ('<div class="off">A collapsed section</div>', "A collapsed section"),
        ("Hold <select><option>3<option selected>7</select> days", "Hold 7 days"),
        ("Hold <select><option>3<option>7</select> days", "Hold 3 days"),
        ('Fee <input value="2 EUR"><input type="hidden" value="9"><input type="password" value="9">', "Fee 2 EUR"),
        ('<li><input type="radio" checked>Card <input type="radio">Cash', "- ☑ Card ☐ Cash"),
        ('<span style="font-family:Wingdings">ü</span> <font face="Wingdings 2">O</font>', "✓ ✗"),
        ("Pay&shy;ment of 1&#8203;0", "Payment of 10"),
    ],
)
def test_page_is_read_as_displayed(html, expected):
    assert read_html(f"<style>.off{{display:none}}</style>{html}").text == expected
