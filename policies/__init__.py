"""The rules, without I/O: operations, their models, ledger states and the repeat decision."""
