"""How requests are made. None of it changes an answer, so none of it is part of the predictor."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Connection:
    max_connections: int = 8
    max_retries: int = 3
    """Inspect's own default is to retry for ever."""
    timeout: int = 600

    def for_inspect(self) -> dict[str, Any]:
        counts = {"max_connections": self.max_connections, "max_retries": self.max_retries}
        return counts | {"attempt_timeout": self.timeout}
