"""The engine: the waiting and the I/O of a command, from its call to its verdict. `policies` decides."""
