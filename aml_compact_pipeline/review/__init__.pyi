from .returned import SheetImported as SheetImported
from .returned import import_sheet as import_sheet
from .sheets import SheetDrawn as SheetDrawn
from .sheets import draw_sheet as draw_sheet
