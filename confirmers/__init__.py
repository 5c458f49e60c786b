"""Plugins that find out what became of a command whose reply was lost. One import gives all they need."""

from confirmers.protocol import CameraStatus, Case, Confirmer, Neighbour, NoEvidence, Refused, Site
from policies.command import Command
from policies.judgement import Evidence, Finding, Judgement

__all__ = [
    "CameraStatus",
    "Case",
    "Command",
    "Confirmer",
    "Evidence",
    "Finding",
    "Judgement",
    "Neighbour",
    "NoEvidence",
    "Refused",
    "Site",
]
