"""Everything with I/O: the HTTP API, the platform client, the ledger and their tools."""
