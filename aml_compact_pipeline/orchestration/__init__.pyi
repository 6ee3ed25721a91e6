from .factory import make_definitions as make_definitions
from .outside import record_releases as record_releases
