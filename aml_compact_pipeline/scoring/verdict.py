"""A comparison in words: which predictor is best, how sure that is, and what to run next."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING

from aml_compact_pipeline.scoring.committee_text import limits_sentence
from aml_compact_pipeline.scoring.figures import Bar, Difference
from aml_compact_pipeline.scoring.wording import (
    EVERYTHING,
    MODEL,
    READER,
    ends,
    leader,
    listed,
    percent,
    reversible,
)

if TYPE_CHECKING:
    from aml_compact_pipeline.scoring.results import Comparison, Standing

_RATIO = 40
_AHEAD, _UNDECIDED, _LEVEL, _BEHIND = "beats", "cannot be told apart from", "ties with", "falls short of"


def verdict(comparison: "Comparison", available: int) -> list[str]:
    """Sentences on the user's predictors, or on the baselines if there are none of those.

    `available` is the number of cases in the release, of which a stopped run has asked only some.
    """
    own = [each for each in comparison.predictors if each.kind == MODEL] or comparison.predictors
    best, names = own[0], {each.name for each in own}
    leads = [each for each in comparison.differences if each.first == best.name and each.second in names]
    sentences = [_opening(best, leads, len(own) < len(comparison.predictors))]
    if leads and all(lead.established and lead.by_attempt for lead in leads):
        sentences.append(_on_other_data(leads))
    against = {each.name: _against(each, comparison.differences, names) for each in own}
    sentences += [standing_sentence(name, rivals) for name, rivals in against.items() if rivals]
    judged = (limits_sentence(each.committee, each.name) for each in own if each.committee)
    sentences += filter(None, judged)
    for pair in [*leads, *against[best.name].values()]:
        if step := _next_step(comparison, pair, available):
            return [*sentences, step]
    return sentences


def bar_title(bar: Bar) -> str:
    if bar.second == EVERYTHING:
        return "flagging everything"
    if bar.second == READER:
        return f"the reader ({percent(bar.second_f1)})"
    return f"the best shortcut ({bar.second}, {percent(bar.second_f1)})"


def standing_sentence(name: str, rivals: Mapping[str, Difference]) -> str:
    """How one predictor stands against each rival, which is given by the words for it."""
    grouped: dict[str, list[str]] = {_AHEAD: [], _LEVEL: [], _UNDECIDED: [], _BEHIND: []}
    for title, pair in rivals.items():
        side = leader(pair.f1) * (1 if pair.first == name else -1)
        unsure = side and reversible(pair.f1, pair.run_margin)
        level = _LEVEL if pair.f1.low == pair.f1.high else _UNDECIDED
        grouped[(level, _AHEAD, _BEHIND)[side]].append(title + (" in these runs" if unsure else ""))
    clauses = [
        f"{verb} {listed(titles, 'or' if verb == _UNDECIDED else 'and')}"
        for verb, titles in grouped.items()
        if titles
    ]
    return f"{name} {', '.join(clauses[:-1])}{', and ' if len(clauses) > 1 else ''}{clauses[-1]}."


def _opening(best: "Standing", leads: list[Difference], among_baselines: bool) -> str:
    interval = ends(best.f1, best.failed)
    figure = f"{percent(best.f1.value)} ({interval if interval == 'exact' else f'95% interval {interval}'})"
    if not leads:
        return f"{best.name} has an F1 of {figure}."
    opening = f"{best.name} has the highest F1{' of your predictors' * among_baselines}, {figure}"
    if all(lead.established and not reversible(lead.f1, lead.run_margin) for lead in leads):
        rivals = leads[0].second if len(leads) == 1 else "each of the others"
        return f"{opening}, and its lead over {rivals} is established."
    standing = standing_sentence(best.name, {lead.second: lead for lead in leads}).removeprefix(best.name)
    return f"{opening}, but is not established as the best. It{standing}"


def _on_other_data(leads: list[Difference]) -> str:
    alike = {lead.second: lead.by_attempt for lead in leads if lead.by_attempt}
    if any(each.too_few for each in alike.values()):
        return "There are too few laundering attempts to say whether that holds on other data like this."
    if open_ := [name for name, each in alike.items() if leader(each.f1) < 1]:
        return f"On other data like this, a lead over {listed(open_, 'or')} is not established."
    return "That also holds by attempt, and so on other data like this."


def _against(own: "Standing", pairs: list[Difference], peers: set[str]) -> dict[str, Difference]:
    """Its differences from the bars and from the baselines. A shortcut that is compared is named once."""
    rivals = {
        rival: pair
        for pair in pairs
        for one, rival in ((pair.first, pair.second), (pair.second, pair.first))
        if one == own.name and rival not in peers
    }
    bars = {bar_title(bar): rivals.pop(bar.second, bar) for bar in own.bars}
    return bars | rivals


def _next_step(comparison: "Comparison", pair: Difference, available: int) -> str | None:
    """What could settle a pair, if it is open."""
    sides = [each for each in comparison.predictors if each.name in (pair.first, pair.second)]
    if leader(pair.f1):
        unsure = reversible(pair.f1, pair.run_margin)
        return "To settle what new runs could reverse, evaluate again with more --runs." if unsure else None
    second = "flagging everything" if pair.second == EVERYTHING else pair.second
    goal = f"To decide between {pair.first} and {second}"
    if failed := [each.name for each in sides if each.failed]:
        return f"{goal}, first ask the failed requests again: repeat the eval command of {listed(failed)}."
    models = sorted((each for each in sides if each.kind == MODEL), key=lambda each: each.cases)
    if pair.f1.low == pair.f1.high or not models or pair.second == EVERYTHING:
        return None
    if comparison.split not in (None, "test"):
        return f"{goal}, build {comparison.dataset} again with a larger splits.benign_ratio."
    if comparison.illicit_sampled:
        return (
            f"{goal}, sample more: raise coreset.benign_ratio or coreset.illicit, or review more rows with "
            "'aml-compact review draw'."
        )
    if comparison.dataset is None:
        return f"{goal}, draw more benign cases, with the sequential design."
    rival = pair.second if models[0].name == pair.first else pair.first
    until = f"repeat the eval command of {models[0].name} with --until-decided {shlex.quote(rival)}"
    if any(each.threshold or each.ablation for each in models):
        until = f"evaluate {models[0].name} on more cases and compare again"
    if models[0].cases < available:
        return f"{goal}, {until}."
    ratio = max(_RATIO, 4 * round(available / comparison.illicit - 1))
    design = "--set coreset.design=sequential " * (comparison.design != "sequential")
    first = f"evaluate {models[1].name} on it, and " if len(models) > 1 else ""
    return (
        f"{goal}, build {comparison.dataset} again with {design}--set coreset.benign_ratio={ratio}. "
        f"Then {first}{until}."
    )
