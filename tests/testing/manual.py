"""Usage: manual.py FOLDER. Saves the files that the manual shows for testing, as its reader would."""

import re
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def examples():
    """The text of each, by its module's name."""
    pages = (DOCS / "testing.md").read_text() + (DOCS / "plugins.md").read_text()
    return dict(re.findall(r"(\w+)\.py`:\n\n```python\n(.*?)```", pages, re.DOTALL))


if __name__ == "__main__":
    for name, text in examples().items():
        Path(sys.argv[1], f"{name}.py").write_text(text)
