"""A stateful Station platform on loopback, with faults to order and a log of what really happened.

It imports nothing from the rest of the project, so that it cannot share a misreading of the protocol.
"""

from .faults import Fault
from .log import Arrival
from .options import Options
from .server import Simulator
from .station.messages import Message

__all__ = ["Arrival", "Fault", "Message", "Options", "Simulator"]
