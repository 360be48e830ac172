"""Our Markdown, through GitHub's own renderer."""

import html
import re
from html.parser import HTMLParser

import cmarkgfm
import pytest

from speedgate.render.markdown import markdown
from speedgate.render.tables import Cell, Column, Document, Remark, Table, Tone

TEXTS = [
    *("1. zz", "12) zz", "- zz", "+ zz", "* zz", "# zz", "> zz", "---", "===", "1.", "    zz"),
    *("a|b", "`a`", "```", "~~a~~", "**a**", "_a_", "a_b_c", "[a](b)", "![a](b)", "[^1]", "[ ] a"),
    *("<b>a</b>", "</details>", "&amp;", "a\\", "a\\|b", "$a$", "www.example.com", "a@example.com"),
    *("https://example.com", "a #", "sort[n=1,kind=a*b]"),
]


class Rendered(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        document = Document(
            text,
            Tone.PLAIN,
            (text,),
            tuple(
                Table(text, (Column(text),), ((Cell(text),),), (Remark("a", text),), folded, text)
                for folded in (False, True)
            ),
            (text,),
        )
        unsafe = cmarkgfm.Options.CMARK_OPT_UNSAFE
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown(document), unsafe))

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, data):
        if data.strip() and data != "a":
            self.texts.append(re.sub("^: |\N{WORD JOINER}", "", data.strip()))


@pytest.mark.parametrize("text", TEXTS)
def test_a_users_text_stays_text_everywhere(text):
    plain, rendered = Rendered("plain"), Rendered(text)
    assert rendered.tags == plain.tags
    assert rendered.texts == [text.strip()] * len(plain.texts)


def test_a_reports_command_can_be_copied():
    command = 'speedgate accept 7 --server https://www.example.com/projects/a_b --reason "WHY"'
    text = markdown(Document("Regression", Tone.BAD, (f"If it is intended: {command}",), ()))
    assert f"<code>{command}\n" in html.unescape(cmarkgfm.github_flavored_markdown_to_html(text))
