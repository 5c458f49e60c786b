"""The simulated site's state and behaviour, without any I/O."""

from .state import ACTIONS, Station

__all__ = ["ACTIONS", "Station"]
