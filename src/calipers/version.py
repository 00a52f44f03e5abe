"""The package's version, which stored results record."""

__version__ = "0.2.0"
