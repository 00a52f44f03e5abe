"""calipers inside other tools: `alf`, `dask` and `sklearn`. Import the one you need."""

__all__ = ["alf", "dask", "sklearn"]
