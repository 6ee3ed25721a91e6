"""What a study's stage says of its result."""

from typing import TypedDict

Line = dict[str, str | float | bool | None]


class Skipped(TypedDict):
    skipped: str


class StudySummary(TypedDict):
    simulated: bool
    test_rows: int
    illicit: int
    draws: int
    table: list[Line]


class EvidenceSummary(TypedDict):
    cases: int
    simulated: bool
    evidence: list[Line]
