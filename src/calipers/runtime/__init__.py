"""How work is run: threads, progress bars and caching."""
