"""What a person reads on a page, and where its links and forms lead."""

import re
from html.parser import HTMLParser

_TERMS = re.compile(
    r"Station Gateway|Webhook|Not-After|HTTPS?|https?://|IP|CSV|HTML|JSON|JWK|URL|UTC|GMT|Slack"
)
"""Names that Chinese writes as English does."""
_CODES = re.compile(r"https?://[!-~]+|\b[A-Z]+(-[A-Z\d]+)+|[\w-]*\d[\w-]*", re.ASCII)
_TO_TYPE = re.compile(r"\S+( \S+)?|station-gateway .*|[\w.-]+(, [\w.-]+)+")
"""What may stand in `<code>`: a name, a command or a list, and no sentence."""
_SHOWN_ATTRIBUTES = ("title", "alt", "placeholder", "aria-label", "label", "data-unknown")
_EMPTY = ("meta", "link", "img", "input", "br", "hr", "col")


class Reading(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.texts, self.links, self.forms = [], [], []
        self._open = []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.texts += filter(None, map(given.get, _SHOWN_ATTRIBUTES))
        if tag == "a":
            self.links.append(given.get("href"))
        elif tag == "form":
            self.forms.append((given.get("method", "get"), given.get("action"), []))
        elif tag in ("input", "textarea", "button") and given.get("name") and self.forms:
            self.forms[-1][2].append(given)
        if tag not in _EMPTY:
            self._open.append((tag, given))

    def handle_endtag(self, tag):
        if self._open and self._open[-1][0] == tag:
            self._open.pop()

    def handle_data(self, text):
        tag, given = self._open[-1] if self._open else ("", {})
        is_folded = any(
            t == "details" and "open" not in a and a.get("class") == "diagnosis" for t, a in self._open
        )
        is_code = tag == "code" and (is_folded or _TO_TYPE.fullmatch(text.strip()))
        is_switch = tag == "a" and given.get("lang") == "en"
        if not (tag in ("script", "style") or is_code or is_switch):
            self.texts.append(text)

    def english(self, names=()):
        """The texts that have an English word, other than in codes and in these names of the site's own."""

        def is_english(text):
            for name in sorted(names, key=len, reverse=True):
                text = text.replace(name, " ")
            return re.search("[A-Za-z]{2}", _TERMS.sub(" ", _CODES.sub(" ", text)))

        return {text.strip() for text in self.texts if is_english(text)}
