"""A simulated site behind a real gateway, and three short stories about lost replies."""
