"""The release that is installed. Its one source is `version` in pyproject.toml."""

from importlib.metadata import version

VERSION = version("station-gateway")
