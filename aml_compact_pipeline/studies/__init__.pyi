from . import stages as stages
from .settings import StudySettings as StudySettings
from .stages import EVIDENCE as EVIDENCE
from .stages import STAGES as STAGES
from .stages import study_name as study_name
from .text import print_study as print_study
