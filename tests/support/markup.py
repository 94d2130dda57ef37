"""A page as a tree of elements, for tests that read it as a person would and need no browser."""

from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

_VOID = {"meta", "link", "img", "input", "br"}


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, {name: value or "" for name, value in attributes})
        if tag in _VOID:
            self.builder.end(tag)

    def handle_endtag(self, tag):
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)


def parsed(html):
    parser = _Parser()
    parser.feed(html)
    return parser.builder.close()


def words(element):
    return " ".join("".join(element.itertext()).split())


def rows_of(page, table):
    """The rows in the body of the table with this id. There are none if the page has no such table."""
    return page.findall(f".//table[@id='{table}']/tbody/tr")
