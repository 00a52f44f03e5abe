"""Users' files, from their bytes to a checked dataset. DuckDB does the reading."""
