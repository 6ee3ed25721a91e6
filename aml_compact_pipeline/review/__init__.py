"""Reviews below the line: the draw, the sheet that goes out, and the record of what came back."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
