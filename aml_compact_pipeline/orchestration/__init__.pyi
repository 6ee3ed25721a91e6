from .factory import make_definitions as make_definitions
