"""A leaderboard as a table for a paper, with all that its caption must say."""

from collections import Counter

from aml_compact_pipeline.core.display import NOTHING, Block, TextTable, percent
from aml_compact_pipeline.scoring.comparisons.leaderboard import RANK_NOTE, Leaderboard, Place, rank_note
from aml_compact_pipeline.scoring.wording import ends, listed

_NO_VARIANT = "no variant"
_EXACT = (
    "A figure is exact, for these answers, if no row was left to sampling. A model that answers at random "
    "would score differently in another run, and each verdict allows for that."
)


def for_paper(board: Leaderboard) -> list[Block]:
    exact = [_EXACT] * any(not each.fixed and ends(each.f1, each.failed) == "exact" for each in board.places)
    if not (grid := model_by_variant(board)):
        return [*board.tables(), board.meaning, *exact, *filter(None, [rank_note([board])])]
    scores = [f"{each.name}, {each.brief}" for each in board.references]
    legend = "Each cell has F1 in percent and [its rank], with the 95% interval below unless it is exact."
    beside = [f"For comparison: {listed(scores)}."] if scores else []
    return [grid, board.meaning, legend, *beside, *exact, f"{RANK_NOTE} All ranks hold together at 95%."]


def model_by_variant(board: Leaderboard) -> TextTable:
    """A row for each model and a column for each variant. It is empty with under two variants."""
    variants = sorted({each.variant for each in board.places if each.variant}, key=_plain_first)
    if len(variants) < 2:
        return TextTable([], [])
    # Two predictors of one model and variant, as at two temperatures, go by their own names.
    taken = Counter((each.model, each.variant) for each in board.places)
    models: dict[tuple[bool, str], dict[str, Place]] = {}
    for each in board.places:
        key = (
            (True, each.model) if each.model and taken[each.model, each.variant] == 1 else (False, each.name)
        )
        models.setdefault(key, {})[each.variant or _NO_VARIANT] = each
    columns = [*variants, *[_NO_VARIANT] * any(not each.variant for each in board.places)]
    rows = []
    for (_, title), places in models.items():
        cells = [_cell(places[name]) if name in places else (NOTHING, "") for name in columns]
        values, intervals = zip(*cells, strict=True)
        rows += [[title, *values], *[["", *intervals]] * any(intervals)]
    return TextTable(["Model", *columns], rows, board.title)


def _cell(place: Place) -> tuple[str, str]:
    interval = ends(place.f1, place.failed)
    lines = f"{percent(place.f1.value)} [{place.rank}]", f"({interval})" * (interval != "exact")
    value, below = (each.replace("%", "").replace(" to ", NOTHING) for each in lines)
    return value, below


def _plain_first(variant: str) -> tuple[bool, str]:
    return variant != "zero-shot", variant
