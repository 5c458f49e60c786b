"""The database: its schema, its one writer, its lock, and the queries of each subject."""
