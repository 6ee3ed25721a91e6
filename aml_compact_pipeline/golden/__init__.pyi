from . import discriminability as discriminability
from . import stages as stages
from .case import NORMAL as NORMAL
from .rules import RULE_COLUMNS as RULE_COLUMNS
from .settings import GoldenSettings as GoldenSettings
from .stages import STAGES as STAGES
