"""The operators' pages say the same in both languages, in the console's own words."""

import re
from collections import Counter

import pytest
import yaml

from gateway.console.language import chinese
from gateway.console.wording import ALERTS
from policies.entry import Alert
from tests.generated_docs import DOCS

PAGES = sorted(page.name for page in (DOCS / "zh").glob("*.md"))
ENGLISH_ONLY = {"lockouts.md": ("## Routes", "## Rules")}
FENCED = re.compile(r"(?ms)^```.*?^```")
LINK = re.compile(r"\]\(([^)#]*)#?([^)]*)\)")


def sections(page):
    """Each begins with its heading. Those that are not translated are left out."""
    parts = re.split(r"(?m)^(?=#+ )", page.read_text())[1:]
    return [part for part in parts if not part.startswith(ENGLISH_ONLY.get(page.name, ()))]


def paired(name):
    return zip(sections(DOCS / name), sections(DOCS / "zh" / name), strict=True)


def anchor_of(section):
    return re.sub(r"[^\w -]", "", section.partition("\n")[0].lstrip("# ")).lower().replace(" ", "-")


def destination(folder, path, anchor):
    """Where a link leads, as a place in the English manual."""
    target = (folder / path).resolve()
    if target.parent.name != "zh":
        return target, anchor
    anchors = {anchor_of(translated): anchor_of(english) for english, translated in paired(target.name)}
    return (DOCS / target.name).resolve(), anchor and anchors[anchor]


def outline(section, folder):
    """What translation leaves as it is."""
    prose = FENCED.sub("", section)
    return {
        "level": section.partition(" ")[0],
        "cells": [row.count("|") for row in re.findall(r"(?m)^\|.*", prose)],
        "items": re.findall(r"(?m)^(?:-|\d+\.) ", prose),
        "links": Counter(destination(folder, *link) for link in LINK.findall(prose)),
        "code": Counter(re.findall(r"`[^`]+`", prose)),
        "numbers": Counter(re.findall(r"\d+(?:,\d{3})*", LINK.sub("", prose))),
        "commands": [re.sub(r'"[^"]*"| +# .*', "", block) for block in FENCED.findall(section)],
    }


def is_name(bold):
    """Of a button, page, state or alert. Other bold text is a warning: a sentence, or part of one."""
    return bold[0].isupper() and bold[-1].isalpha()


@pytest.mark.parametrize("name", ["console.md", "alerts.md", "lockouts.md"])
def test_the_languages_link_to_each_other_and_the_chinese_says_that_a_model_wrote_it(name):
    assert f"[中文](zh/{name})" in (DOCS / name).read_text()
    assert f"[English](../{name}) · 本页中文由模型撰写" in (DOCS / "zh" / name).read_text()
    assert f"(docs/zh/{name})" in (DOCS.parent / "README.md").read_text()


@pytest.mark.parametrize("name", PAGES)
def test_each_section_has_the_same_outline(name):
    for english, translated in paired(name):
        assert outline(translated, DOCS / "zh") == outline(english, DOCS), anchor_of(english)


@pytest.mark.parametrize("name", PAGES)
def test_names_in_bold_are_the_consoles(name):
    words = {source.rstrip("…"): target.rstrip("…") for source, target in chinese().items()}
    for pair in paired(name):
        bolds = (re.findall(r"(?s)\*\*(.+?)\*\*", section) for section in pair)
        for english, translated in zip(*bolds, strict=True):
            if is_name(english):
                assert translated == words[english]


@pytest.mark.parametrize("name", PAGES)
def test_quotations_are_from_one_sentence_of_the_console(name):
    sentences = chinese().items()
    for pair in paired(name):
        for english, translated in zip(*(re.findall("“(.+?)”", section) for section in pair), strict=True):
            assert any(english in source and translated in target for source, target in sentences), english


@pytest.mark.parametrize("page", [DOCS / "alerts.md", DOCS / "zh" / "alerts.md"], ids=["en", "zh"])
def test_every_alert_and_rule_has_one_row(page):
    text = page.read_text()
    say = chinese().get if page.parent.name == "zh" else str
    alerts = re.findall(r"(?m)^\| \*\*(.+?)\*\* `(\w+)` \|", text)
    assert sorted(alerts) == sorted((say(ALERTS[alert]), alert.value) for alert in Alert)

    groups = yaml.safe_load((DOCS.parent / "deploy" / "alerts.yml").read_text())["groups"]
    rules = [(rule["alert"], rule["labels"]["severity"]) for group in groups for rule in group["rules"]]
    assert sorted(re.findall(r"(?m)^\| `(\w+)` \|[^|`]*`(\w+)` \|", text)) == sorted(rules)
