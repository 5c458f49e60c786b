"""Following runs and reading their results, for callers. It needs the platform, and is quicker with a broker."""
