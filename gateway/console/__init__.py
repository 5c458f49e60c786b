"""The operators' console: pages rendered on the server, under `/console`."""
