"""The focused format: the lines of `valued`, with few of any hub's, and a prompt that explains them."""

from collections.abc import Iterator

import numpy as np

from aml_compact_pipeline.contexts.compact import HUB_TRANSFERS
from aml_compact_pipeline.contexts.conventions import has_own_payments, ledger_conventions
from aml_compact_pipeline.contexts.valued import ValuedFormat
from aml_compact_pipeline.core.kernel import kernel

# An account is a hub by its pace. Over a year, an ordinary one has hundreds of transfers too.
_HUB_DAYS = 10
_DAY = 86_400_000_000
# The most lines of a hub that is one of the target's accounts, and of any other.
_OWN_HUB_LINES, _OTHER_HUB_LINES = 6, 2


class FocusedFormat(ValuedFormat):
    def focus(self, ranked: np.ndarray, horizon: int) -> np.ndarray:
        """A hub keeps its best-ranked transfers. What was reached only through a dropped one goes too."""
        graph, target = self.graph, ranked[0]
        accounts, ends = np.unique([graph.sender[ranked], graph.receiver[ranked]], return_inverse=True)
        first, last = graph.time.searchsorted(graph.time[target] + _HUB_DAYS * _DAY * np.array([-1, 1]))
        before, through = (np.add(*graph.counts(accounts, int(at))) for at in (first, min(last, horizon)))
        most = np.full(len(accounts), _OTHER_HUB_LINES)
        most[ends[:, 0]] = _OWN_HUB_LINES
        room = np.where(through - before >= HUB_TRANSFERS, most, len(ranked))
        kept = np.zeros(len(ranked), np.bool_)
        _within_room(ends[0], ends[1], room, np.zeros(len(room), np.bool_), kept)
        return np.concatenate([ranked[:1], self._exchange(target), ranked[kept]], dtype=np.int64)

    def conventions(self, past_only: bool) -> Iterator[tuple[str, str]]:
        graph, of_ledger = self.graph, dict(ledger_conventions(self.graph))
        yield (
            "lines",
            "A line is one payment. A1 is the target's sender, and a time of -3h is three hours before the "
            "target." + (" Nothing after the target's time is shown or counted." if past_only else ""),
        )
        yield (
            "selection",
            "Only the payments that bear most on the target are listed, and few of a busy account's. "
            '"In all" counts listed and unlisted ones.',
        )
        if len(graph.currency.names) > 1 and self.rates:
            yield "values", f"A bare value is in {self.unit} at fixed rates, whatever currency was paid."
        yield from of_ledger.items()
        if has_own_payments(graph):
            exchange = ", or the exchange that bought what the target pays" * ("conversion" in of_ledger)
            yield "own", f"A payment to oneself is listed only if it is the target{exchange}."


@kernel
def _within_room(
    senders: np.ndarray, receivers: np.ndarray, room: np.ndarray, reached: np.ndarray, kept: np.ndarray
) -> None:
    """Mark which transfers after the first, the target, to keep. Each uses up a line of both its accounts."""
    reached[senders[0]] = reached[receivers[0]] = True
    for at in range(1, len(senders)):
        sender, receiver = senders[at], receivers[at]
        if sender != receiver and (reached[sender] or reached[receiver]) and room[sender] and room[receiver]:
            kept[at] = reached[sender] = reached[receiver] = True
            room[sender] -= 1
            room[receiver] -= 1
