"""A command from its call to its verdict: admit, record, send once, then find out."""
