from . import settings as settings
from .outputs import feature_files as feature_files
from .outputs import feature_names as feature_names
from .outputs import gather_rows as gather_rows
from .outputs import read_rows as read_rows
from .settings import FeatureSettings as FeatureSettings
from .stages import GRAPH_FEATURES as GRAPH_FEATURES
