from tests.console.conftest import open_tab, visit

__all__ = ["open_tab", "visit"]
