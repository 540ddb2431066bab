"""Test client that drives the console through its links and forms."""

import base64
from io import BytesIO

from lxml import html

PASSWORD = "correct horse battery"


class ConsolePage:
    def __init__(self, response):
        self.response, self.status = response, response.status_code
        self.tree = html.fromstring(response.text)
        self.text = extract_text(self.tree)

    def get_texts(self, path):
        return [extract_text(element) for element in self.tree.xpath(path)]

    @property
    def rows(self):
        return self.get_texts("//tbody/tr")

    @property
    def metrics(self):
        metric_texts = (text.partition(" ") for text in self.get_texts("//*[@class='metric']"))
        return {label: int(number.replace(",", "")) for number, _, label in metric_texts}

    @property
    def download(self):
        (link,) = self.tree.xpath("//a[@download]")
        return link.get("download"), base64.b64decode(link.get("href").partition(",")[2])


class ConsoleClient:
    def __init__(self, client):
        self.client = client

    def get_page(self, path, **arguments):
        return ConsolePage(self.client.get(f"/console{path}", query_string=arguments, follow_redirects=True))

    def follow_link(self, page, link_text):
        return ConsolePage(self.client.get(page.tree.xpath("//a[contains(., $words)]/@href", words=link_text)[0]))

    def submit_form(self, page, button, **field_values):
        """Submit the first form that contains `button`. Pass a file in `field_values` as (name, text or bytes)."""
        form = page.tree.xpath("//form[.//button[starts-with(., $label)]]", label=button)[0]
        fields = dict(form.form_values())
        for name, value in field_values.items():
            fields[name] = _build_upload(*value) if isinstance(value, tuple) else value
        url = form.action or page.response.request.full_path
        return ConsolePage(self.client.post(url, data=fields, follow_redirects=True))

    def sign_in(self, password=PASSWORD):
        return self.submit_form(self.get_page("/sign-in"), "Sign in", password=password)


def _build_upload(file_name, content):
    return BytesIO(content.encode() if isinstance(content, str) else content), file_name


def extract_text(element):
    return " ".join(" ".join(element.itertext()).split())


def start_and_sign_in(bot, **settings):
    """Start `bot` with the console enabled and return a signed-in client."""
    admin = ConsoleClient(bot.start(console_password=PASSWORD, **settings).client)
    admin.sign_in()
    return admin
