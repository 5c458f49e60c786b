"""What safety costs, and what it buys. `make bench` runs it; docs/performance.md has the method."""
