"""From files and frames, as users keep them, to a checked dataset."""
