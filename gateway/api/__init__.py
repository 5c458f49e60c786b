"""The HTTP API. Each route is declared once, for the server and for the OpenAPI document."""
