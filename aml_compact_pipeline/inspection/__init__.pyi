from .export_draft import draft_export as draft_export
from .inspect import inspect_files as inspect_files
from .inspect import report_lines as report_lines
