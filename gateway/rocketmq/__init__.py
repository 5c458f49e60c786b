"""A small asyncio pull consumer for Apache RocketMQ 4.x and 5.x, which needs only a NameServer address.

The maintained Python client speaks only gRPC to a 5.x Proxy, so this one speaks the remoting protocol.
"""

from .consumer import Consumer
from .errors import RocketMQError
from .probing import Report, probe
from .records import Message, Move, Queue
from .source import Source
from .status import Status

__all__ = [
    "Consumer",
    "Message",
    "Move",
    "Queue",
    "Report",
    "RocketMQError",
    "Source",
    "Status",
    "probe",
]
