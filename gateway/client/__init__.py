"""A client for the gateway: commands that are safe to retry, events that resume, and a webhook receiver."""

from gateway.client.client import Client
from gateway.client.drive import Drive, Step
from gateway.client.errors import (
    BusinessError,
    CursorGone,
    DriveEnded,
    GatewayError,
    InUse,
    InvalidToken,
    LockedOut,
    ResultUnknown,
    RunFailed,
    TransportError,
    WaitTimeout,
)
from gateway.client.event import Event
from gateway.client.outcome import Outcome
from gateway.client.receiver import Refusal, Reply, WebhookReceiver
from gateway.client.run import Run
from gateway.client.stream import EventStream, Status
from gateway.client.sync import SyncClient, SyncDrive, SyncEventStream, SyncRun

__all__ = [
    "BusinessError",
    "Client",
    "CursorGone",
    "Drive",
    "DriveEnded",
    "Event",
    "EventStream",
    "GatewayError",
    "InUse",
    "InvalidToken",
    "LockedOut",
    "Outcome",
    "Refusal",
    "Reply",
    "ResultUnknown",
    "Run",
    "RunFailed",
    "Status",
    "Step",
    "SyncClient",
    "SyncDrive",
    "SyncEventStream",
    "SyncRun",
    "TransportError",
    "WaitTimeout",
    "WebhookReceiver",
]
