from .agent import agent_for as agent_for
from .api import evaluate as evaluate
from .connection import Connection as Connection
from .harness_task import export_task as export_task
from .models import ask as ask
from .plain_table import open_cases as open_cases
from .privacy import remote_allowed as remote_allowed
