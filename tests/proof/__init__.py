"""Checks of the promise that are judged by what really happened, never by the ledger. See docs/proof.md."""
