"""A comparison in words: which predictor is best on each question, how sure that is, and what to run next."""

from collections.abc import Iterator

from aml_compact_pipeline.core.display import percent
from aml_compact_pipeline.estimation import leader
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring.comparisons.advice import next_step
from aml_compact_pipeline.scoring.comparisons.comparison import Comparison
from aml_compact_pipeline.scoring.comparisons.leaderboard import Leaderboard, Place
from aml_compact_pipeline.scoring.figures.differences import Difference, standing_sentence
from aml_compact_pipeline.scoring.wording import NO_BEST, led_by, some_of

# Among more predictors than this, only the first is set against the baselines in words.
_EACH_IN_WORDS = 3


def verdict(comparison: Comparison, release: Release | None = None) -> list[str]:
    """Sentences on the user's predictors, or on the baselines if there are none of those."""
    sentences = [each.sentence for each in comparison.regressions or ()]
    sentences += [sentence for each in comparison.head_to_head or () for sentence in each.sentences()]
    for board in comparison.leaderboards:
        sentences += _on(board, comparison)
    ranked = {each.name for each in comparison.leaderboard.places}
    committees = (each.committee for each in comparison.predictors if each.name in ranked)
    sentences += [sentence for each in committees if each for sentence in each.judgement()]
    board = comparison.leaderboard
    pairs = [*_leads(board), *_against(board.places[0], board).values()]
    return [
        *sentences,
        *next(([step] for pair in pairs if (step := next_step(comparison, pair, release))), []),
    ]


def _on(board: Leaderboard, comparison: Comparison) -> Iterator[str]:
    question, leads = board.title if comparison.gated else "", _leads(board)
    yield led_by(question, _opening(board, leads, comparison.any_unknown))
    if leads and all(lead.established and lead.by_attempt for lead in leads):
        yield _on_other_data(leads)
    leading = board is comparison.leaderboard
    for each in board.places[: None if leading and len(board.places) <= _EACH_IN_WORDS else 1]:
        if (leading or not comparison.is_long) and (rivals := _against(each, board)):
            yield led_by(question, standing_sentence(each.name, rivals))


def _leads(board: Leaderboard) -> list[Difference]:
    best, *others = board.places
    return [lead for each in others if (lead := board.lead(best.name, each.name))]


def _opening(board: Leaderboard, leads: list[Difference], any_unknown: bool) -> str:
    best = board.places[0]
    interval, paired = best.f1_ends, len(board.differences) > len(leads) * len(board.places) / 2
    among_baselines = paired or any(each.f1.value >= best.f1.value for each in board.references)
    figure = f"{percent(best.f1.value)} ({'95% interval ' * (not interval.startswith('exact'))}{interval})"
    if any_unknown:
        figure = (
            f"{percent(best.f1.value)} on the rows with an outcome (95% interval for all rows {interval})"
        )
    if not best.steady:
        figure = f"{interval} (95% interval)"
    if not leads:
        return f"{best.name} has an F1 of {figure}."
    opening = f"{best.name} has the highest F1{' of your predictors' * among_baselines}, {figure}"
    if all(lead.established for lead in leads):
        rivals = leads[0].second if len(leads) == 1 else "each of the others"
        return f"{opening}, and its lead over {rivals} is established."
    rest = "It" + standing_sentence(best.name, {lead.second: lead for lead in leads}).removeprefix(best.name)
    if len(board.places) > _EACH_IN_WORDS:
        behind = len(board.places) - len(board.contenders)
        others = f"The other {behind} are" if behind > 1 else "The other one is"
        rest = f"{some_of(board.contenders, 'or')} could be the best. {others} established as behind."
        rest = rest if behind else "Any of them could be."
        if len(board.contenders) == 1:
            rest = f"Only {board.contenders[0]} can be the best, as each of the others is behind some one."
            return f"{opening}. {rest}"
    if not all(each.steady for each in board.places) or any(lead.f1.value <= 0 for lead in leads):
        return f"{NO_BEST} {best.name} has an F1 of {figure}. {rest}"
    return f"{opening}, but is not established as the best. {rest}"


def _on_other_data(leads: list[Difference]) -> str:
    alike = {lead.second: lead.by_attempt for lead in leads if lead.by_attempt}
    if any(each.too_few for each in alike.values()):
        return "There are too few laundering attempts to say whether that holds on other data like this."
    if not all(each.f1 for each in alike.values()):
        return "The cases do not say whose each row is, so that is not claimed of other data."
    if open_ := [name for name, each in alike.items() if each.f1 and leader(each.f1) < 1]:
        return f"On other data like this, a lead over {some_of(open_, 'or')} is not established."
    return "That also holds by attempt, and so on other data like this."


def _against(own: Place, board: Leaderboard) -> dict[str, Difference]:
    """Its differences from the bars and from the baselines. A shortcut that is compared is named once."""
    rivals = {each.name: pair for each in board.references if (pair := board.lead(own.name, each.name))}
    bars = {bar.title: rivals.pop(bar.second, bar) for bar in own.bars}
    return bars | rivals
