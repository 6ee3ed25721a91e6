"""Reviews below the line: the sheet that goes out to investigators, and their answers coming back."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
