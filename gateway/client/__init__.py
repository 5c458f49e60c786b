"""A client for the gateway: commands that are safe to retry, events that resume, and a webhook receiver."""

from gateway.client.client import Client, Outcome
from gateway.client.errors import (
    BusinessError,
    CursorGone,
    GatewayError,
    InvalidToken,
    ResultUnknown,
    TransportError,
)
from gateway.client.event import Event
from gateway.client.receiver import Refusal, WebhookReceiver
from gateway.client.stream import EventStream, Status

__all__ = [
    "BusinessError",
    "Client",
    "CursorGone",
    "Event",
    "EventStream",
    "GatewayError",
    "InvalidToken",
    "Outcome",
    "Refusal",
    "ResultUnknown",
    "Status",
    "TransportError",
    "WebhookReceiver",
]
