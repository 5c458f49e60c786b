"""Alembic's entry point. `gateway.store.schema` supplies the connection and owns the transaction."""

from alembic import context

from gateway.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
