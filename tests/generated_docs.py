"""The parts of the docs that follow from the code. `make generate` writes them between their markers."""

import json
import re
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, SecretStr

from gateway.reload import RELOADED
from gateway.settings import Settings
from policies.states import TRANSITIONS, UNRESOLVED, WITNESSED, State

DOCS = Path(__file__).parents[1] / "docs"


def state_diagram():
    """Moves that every state of a group can make are drawn once, from the group."""
    groups = {
        "unresolved": UNRESOLVED,
        "verdict": set(State) - UNRESOLVED - WITNESSED,
        "witnessed": WITNESSED,
    }
    lines = ["```mermaid", "flowchart LR"]
    for name, states in groups.items():
        lines += [f"  subgraph {name}", *(f"    {state}" for state in State if state in states), "  end"]
    for name, states in groups.items():
        for other, targets in groups.items():
            if name != other and all(targets <= TRANSITIONS[state] for state in states):
                lines.append(f"  {name} ==> {other}")
                continue
            for state in (state for state in State if state in states):
                onward = [target for target in State if target in targets & TRANSITIONS[state]]
                lines += [f"  {state} --> {' & '.join(onward)}"] if onward else []
    return "\n".join([*lines, "```"])


def settings_tables(model=Settings, table=""):
    rows, nested = [], []
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        if name in ("confirm", "cameras"):
            continue  # They stand in confirmers.md, beside what they do.
        if section := next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), None):
            nested.append(settings_tables(section, name))
        else:
            assert field.description, f"{table}.{name} has no description"
            needs = "reload" if f"{table}.{name}".lstrip(".") in RELOADED else "restart"
            rows.append(f"| `{name}` | {_default(field)} | {needs} | {field.description} |")
    heading = f"### `[{table}]`" if table else "### Top level"
    head = [heading, "", "| Setting | Default | Changes at a | |", "|---|---|---|---|"]
    return "\n\n".join(["\n".join([*head, *rows]), *nested])


def _default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, SecretStr) or value in (None, "", {}):
        return ""
    return f"`{json.dumps(value, default=str)}`"


PARTS = {"architecture.md": state_diagram, "settings.md": settings_tables}


def current(name):
    markers = r"(?s)(?<=<!-- generated -->\n).*(?=<!-- end -->)"
    text, count = re.subn(markers, lambda _: PARTS[name]() + "\n", (DOCS / name).read_text())
    assert count == 1
    return text


if __name__ == "__main__":
    for page in PARTS:
        (DOCS / page).write_text(current(page))
