"""The ledger's index, the selectors, and the graph text that each case shows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
