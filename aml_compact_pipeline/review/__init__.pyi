from .sheets import SheetDrawn as SheetDrawn
from .sheets import SheetImported as SheetImported
from .sheets import draw_sheet as draw_sheet
from .sheets import import_sheet as import_sheet
