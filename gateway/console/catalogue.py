"""`python -m gateway.console.catalogue` brings zh_Hans.po in line with the source, and lists what it lacks."""

import sys
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import write_po

from gateway.console.language import CATALOGUE, chinese

_ROOT = Path(__file__).parents[2]
_READERS = [("**.py", "python"), ("console/templates/**.html", "jinja2.ext:babel_extract")]


def sentences() -> set[str]:
    """Everything that the source passes to `say`."""
    return {
        message
        for package in ("policies", "confirmers", "gateway")
        for _, _, message, _, _ in extract_from_dir(
            _ROOT / package, _READERS, {"console/templates/**.html": {"silent": "false"}}, {"say": None}
        )
        if isinstance(message, str)
    }


def main() -> int:
    catalogue = Catalog(locale="zh_Hans")
    for sentence in sorted(sentences()):
        catalogue.add(sentence, chinese().get(sentence, "")).flags.clear()
    with CATALOGUE.open("wb") as file:
        file.write(
            b'msgid ""\nmsgstr ""\n"Language: zh_Hans\\n"\n"Content-Type: text/plain; charset=utf-8\\n"\n\n'
        )
        write_po(file, catalogue, width=0, omit_header=True)
    missing = [message.id for message in catalogue if message.id and not message.string]
    for untranslated in missing:
        print(f"{CATALOGUE.name} has no translation of: {untranslated}")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
