"""The templates of the console's pages and of the report. They escape every value."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gateway.console import wording
from gateway.version import VERSION

templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals |= {
    "VERSION": VERSION,
    "ENDINGS": wording.ENDINGS,
    "ALERTS": wording.ALERTS,
    "LINKS": wording.LINKS,
    "STATUSES": wording.STATUSES,
}
