"""The platform's messages coming in, and events going out."""
