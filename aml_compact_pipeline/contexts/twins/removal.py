"""Twins in which some of a case's transfers never happened."""

import re
from collections.abc import Iterator
from random import Random

import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts.twins.lines import transfer_times, unquoted
from aml_compact_pipeline.contexts.wording import QUOTED, duration, totals

_HISTORY = re.compile(r"(?:had (\d+) earlier|is a new pair)(?:, and (\d+) later)?\.$")
_COUNTS = re.compile(r"(A\d+) sent (\d+), received (\d+)")
_REPEATED = re.compile(r"Repeated: (A\d+)>(A\d+) ")
_BELONGS = re.compile(rf"((?:\w+|{QUOTED.pattern}/?){{1,2}}) belongs_to (.+)")
_HUB = re.compile(r"Hub: (A\d+) sent (\d+) to (\d+) accounts, received (\d+) from (\d+)")


def control_for(transfers: pd.DataFrame, evidence: np.ndarray, random: Random) -> np.ndarray | None:
    """A mask of as many unrelated transfers as `evidence` marks, or None if the case shows too few.

    Where it can, it takes ones that touch the target's accounts in the same way. A model that only counts
    those accounts' payments then loses as much in the control.
    """
    target = transfers[transfers["is_target"]].iloc[0]
    ends = (target["source"], target["target"])
    roles = [
        tuple(account if account in ends else None for account in pair)
        for pair in zip(transfers["source"], transfers["target"], strict=True)
    ]
    related = transfers["is_illicit"] | evidence | (transfers["source"] == transfers["target"])
    free = [at for at, role in enumerate(roles) if None in role and not related.iat[at]]
    if len(free) < evidence.sum():
        return None
    random.shuffle(free)
    chosen = []
    for at in np.flatnonzero(evidence):
        if (match := next((each for each in free if roles[each] == roles[at]), None)) is not None:
            free.remove(match)
            chosen.append(match)
    return np.isin(np.arange(len(transfers)), (chosen + free)[: evidence.sum()])


def without(text: str, transfers: pd.DataFrame, taken: np.ndarray) -> str:
    """The text of a transfer's case, less the marked transfers in its list and in every summary."""
    lines = text.split("\n")
    dropped = {at for at, gone in zip(transfer_times(lines), taken, strict=True) if gone}
    lines = [line for at, line in enumerate(lines) if at not in dropped]
    kept, gone = transfers[~taken], transfers[taken]
    if lines[0] == "Nodes:":
        return "\n".join(_typed(lines, kept))
    return "\n".join(filter(None, (_summary(line, kept, gone, text) for line in lines)))


def _summary(line: str, kept: pd.DataFrame, gone: pd.DataFrame, text: str) -> str | None:
    """A line of the valued or the compact format, or None if it speaks of what is no longer listed."""
    accounts = {*kept["source"], *kept["target"]}
    if line.startswith("Target: "):
        return _HISTORY.sub(lambda found: _history(found, kept, gone), line)
    if line.startswith("In all: "):
        return _COUNTS.sub(lambda found: _counts(found, gone), line)
    if line.startswith("Total listed: "):
        return f"Total listed: {_totals(kept)}"
    if found := _REPEATED.match(line):
        return line if found.groups() in _pairs(kept) else None
    if found := _HUB.match(line):
        ended = _pairs(gone) - _pairs(kept) - set(_REPEATED.findall(text))
        return _hub(found, gone, ended) if found[1] in accounts else None
    if line.startswith("Transfers not listed: ") and len(accounts) == _ends(kept):
        line = line.partition("; the others")[0]
        return line if re.search(r" [1-9]", line) else "These accounts have no other transfers."
    return line


def _history(found: re.Match[str], kept: pd.DataFrame, gone: pd.DataFrame) -> str:
    target = kept[kept["is_target"]].iloc[0]
    times = gone["seconds"][(gone["source"] == target["source"]) & (gone["target"] == target["target"])]
    earlier, later = int(found[1] or 0) - (times < 0).sum(), int(found[2] or 0) - (times > 0).sum()
    history = f"had {earlier} earlier" if earlier else "is a new pair"
    return f"{history}, and {later} later." if later else f"{history}."


def _counts(found: re.Match[str], gone: pd.DataFrame) -> str:
    sent, received = ((gone[end] == found[1]).sum() for end in ("source", "target"))
    return f"{found[1]} sent {int(found[2]) - sent}, received {int(found[3]) - received}"


def _hub(found: re.Match[str], gone: pd.DataFrame, ended: set[tuple[str, str]]) -> str:
    hub = found[1]
    sent, received = ((gone[end] == hub).sum() for end in ("source", "target"))
    paid, paying = (sum(pair[side] == hub for pair in ended) for side in (0, 1))
    left = np.array(found.groups()[1:], int) - [sent, paid, received, paying]
    return "Hub: {} sent {} to {} accounts, received {} from {}".format(hub, *left)


def _typed(lines: list[str], kept: pd.DataFrame) -> Iterator[str]:
    accounts = {*kept["source"], *kept["target"]}
    memberships = {line: found for line in lines if (found := _BELONGS.fullmatch(line))}
    held = {line: found[2] for line, found in memberships.items() if found[1] in accounts}
    banks = set(held.values())
    nodes = {f"{each} (type: account)" for each in accounts} | {f"{each} (type: bank)" for each in banks}
    summary = {
        "Accounts": len(accounts),
        "Banks": len(banks),
        "Transfers": len(kept),
        "Time span": duration(kept["seconds"].max() - kept["seconds"].min()),
        "Total paid": _totals(kept),
    }
    for line in lines:
        if (title := line.partition(": ")[0]) in summary:
            yield f"{title}: {summary[title]}"
        elif line in nodes or line in held or not (line in memberships or "(type: " in unquoted(line)):
            yield line


def _ends(transfers: pd.DataFrame) -> int:
    """The target's accounts: two, or one if it pays itself."""
    return len(set(*_pairs(transfers[transfers["is_target"]])))


def _pairs(transfers: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(transfers["source"], transfers["target"], strict=True))


def _totals(transfers: pd.DataFrame) -> str:
    return totals(zip(transfers["amount"], transfers["currency"].fillna(""), strict=True))
