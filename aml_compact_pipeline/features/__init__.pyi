from . import settings as settings
from .api import graph_features as graph_features
from .outputs import feature_files as feature_files
from .settings import FeatureSettings as FeatureSettings
from .slices import gather_rows as gather_rows
from .stages import GRAPH_FEATURES as GRAPH_FEATURES
