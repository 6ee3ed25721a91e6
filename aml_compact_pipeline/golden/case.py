"""A golden case: the facts that a system may read, and the truth that it may not."""

from dataclasses import asdict, dataclass
from typing import Any

TYPOLOGIES = STRUCTURING, LAYERING, MULE_NETWORK = "structuring", "layering", "mule_network"
NORMAL = "normal"
TIERS = EASY, MEDIUM, HARD = "EASY", "MEDIUM", "HARD"

PERSONAL, BUSINESS, BRANCH, CASH_MACHINE = "personal", "business", "branch counter", "cash machine"
CASH, CARD, TRANSFER, WIRE = "Cash", "Card", "Transfer", "Wire"

SUBJECT = 0
DAY = 24  # hours


@dataclass(frozen=True)
class Account:
    holder: str
    age: int | None
    """Days from its opening to the start of the case. A branch or a cash machine has none."""


@dataclass(frozen=True)
class Payment:
    hour: int
    source: int
    target: int
    cents: int
    payment_format: str


@dataclass(frozen=True)
class Facts:
    accounts: tuple[Account, ...]
    """The subject, then the others in order of first appearance."""
    transfers: tuple[Payment, ...]
    """In time order."""


@dataclass(frozen=True)
class GoldenCase:
    case_id: str
    kind: str
    category: str
    expect_rule_miss: bool
    facts: Facts

    @property
    def label(self) -> int:
        return int(self.category != NORMAL)

    def record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "GoldenCase":
        facts = Facts(
            tuple(Account(**account) for account in record["facts"]["accounts"]),
            tuple(Payment(**transfer) for transfer in record["facts"]["transfers"]),
        )
        return cls(**{**record, "facts": facts})
