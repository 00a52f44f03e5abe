"""Repairing error bars: fitting a fix, checking it on rows it has not seen, and applying it."""
