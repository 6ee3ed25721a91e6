from . import stages as stages
from .api import report as report
from .case_graph import case_svg as case_svg
from .replay import find_replay as find_replay
from .stages import about as about
