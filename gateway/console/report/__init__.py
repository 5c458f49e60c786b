"""A period's account as one printable page, for the console and the command line."""
