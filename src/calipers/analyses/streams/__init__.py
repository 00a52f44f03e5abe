"""Scores of data that arrives in batches, in memory that does not grow with the rows."""
