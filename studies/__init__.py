"""The simulation study behind docs/statistics.md. Run it with `make study`."""
