"""The editor's pages over HTTP, with no browser."""

import html
import re
from html.parser import HTMLParser


class Page(HTMLParser):
    """A response, with the values that a browser would send from its form."""

    def __init__(self, client, response):
        super().__init__()
        self.client, self.response, self.values = client, response, {}
        self.action = response.url
        self.feed(response.text)
        self.text = self.plain(response.text)

    @staticmethod
    def plain(markup):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        if tag == "form" and "action" in found:
            self.action = self.response.url.join(found["action"])
        elif tag == "select":
            self.menu = self.values.setdefault(found["name"], [])
            self.menu.append(None)
        elif tag == "datalist":
            self.menu = [None]
        elif tag == "option" and ("selected" in found or self.menu[-1] is None):
            self.menu[-1] = found["value"]
        elif tag == "input" and (found.get("type") not in ("radio", "checkbox") or "checked" in found):
            self.values.setdefault(found["name"], []).append(found.get("value", ""))

    def beside(self, name):
        return self.plain(re.search(f'id="{re.escape(name)}-said">(.*?)</div>', self.response.text, re.DOTALL)[1])

    def edit_links(self):
        return list(map(html.unescape, re.findall(r'href="[./]*(edit\?[^"]*)"', self.response.text)))

    def send(self, step="review", **changes):
        """A name's `__` stands for the dot in the name of a control."""
        changes = {name.replace("__", "."): value for name, value in changes.items()}
        return Page(self.client, self.client.post(self.action, data=self.values | {"step": step} | changes))

    def save(self, **changes):
        page = self.send(**changes).send("save")
        assert "To publish the change" in page.text, page.text
        return page
