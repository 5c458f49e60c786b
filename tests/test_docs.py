import importlib
import inspect
import operator
import re

import pytest

from tests.generated_docs import DOCS, PARTS, current


@pytest.mark.parametrize("page", PARTS)
def test_generated_parts_are_current(page):
    assert (DOCS / page).read_text() == current(page), "run `make generate`"


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize(
    ("page", "least"), [("commands.md", 11), ("stops.md", 11), ("lockouts.md", 9), ("drives.md", 11)]
)
def test_each_row_of_a_table_of_rules_names_one_function(page, least):
    text = (DOCS / page).read_text().partition("## Scopes")[0].rpartition("## Rules")[2]
    rows = [row for table in re.findall(r"(?m)^\|---.*\n((?:\|.*\n)+)", text) for row in table.splitlines()]
    assert len(rows) >= least
    for row in rows:
        module, _, name = re.fullmatch(r".*\| `([\w.]+)` \|", row)[1].partition(".")
        rule = operator.attrgetter(name)(importlib.import_module(f"policies.{module}"))
        assert inspect.isfunction(rule) or isinstance(rule, property)
