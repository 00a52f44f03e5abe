"""Evaluate regression models and their uncertainty, with honest intervals.

The public names are in `__init__.pyi`. Each loads on first use, so the import costs almost nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
