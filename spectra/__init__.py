"""Chemometrics for EDXRF and GC data: from an instrument folder to a verdict."""

import lazy_loader

__version__ = "0.2.0"

# Names load on first use, from the list in __init__.pyi, so that a command pays only for the libraries it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
