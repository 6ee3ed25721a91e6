"""A comparison in words: which predictor is best, how sure that is, and what to run next."""

import shlex

from aml_compact_pipeline.core.display import percent
from aml_compact_pipeline.estimation import leader
from aml_compact_pipeline.release import Manifest, rebuild_command
from aml_compact_pipeline.scoring.comparisons.comparison import Comparison, Standing
from aml_compact_pipeline.scoring.figures.differences import Difference, standing_sentence
from aml_compact_pipeline.scoring.wording import EVERYTHING, MODEL, listed

_RATIO = 40


def verdict(comparison: Comparison, available: int, manifest: Manifest | None = None) -> list[str]:
    """Sentences on the user's predictors, or on the baselines if there are none of those.

    `available` is the number of cases in the release, of which a stopped run has asked only some.
    """
    own = [each for each in comparison.predictors if each.kind == MODEL] or comparison.predictors
    best, names = own[0], {each.name for each in own}
    leads = [each for each in comparison.differences if each.first == best.name and each.second in names]
    ranked = all(each.steady for each in own) or all(lead.established for lead in leads)
    sentences = [_opening(comparison, best, leads, ranked)]
    if leads and all(lead.established and lead.by_attempt for lead in leads):
        sentences.append(_on_other_data(leads))
    against = {each.name: _against(each, comparison.differences, names) for each in own}
    sentences += [standing_sentence(name, rivals) for name, rivals in against.items() if rivals]
    sentences += [sentence for each in own if each.committee for sentence in each.committee.judgement()]
    for pair in [*leads, *against[best.name].values()]:
        if step := _next_step(comparison, pair, available, manifest):
            return [*sentences, step]
    return sentences


def _opening(comparison: Comparison, best: Standing, leads: list[Difference], ranked: bool) -> str:
    interval, among_baselines = best.f1_ends, len(leads) + 1 < len(comparison.predictors)
    figure = f"{percent(best.f1.value)} ({'95% interval ' * (not interval.startswith('exact'))}{interval})"
    if comparison.any_unknown:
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
    standing = standing_sentence(best.name, {lead.second: lead for lead in leads}).removeprefix(best.name)
    if not ranked or any(lead.f1.value == 0 for lead in leads):
        return f"No predictor is established as the best. {best.name} has an F1 of {figure}. It{standing}"
    return f"{opening}, but is not established as the best. It{standing}"


def _on_other_data(leads: list[Difference]) -> str:
    alike = {lead.second: lead.by_attempt for lead in leads if lead.by_attempt}
    if any(each.too_few for each in alike.values()):
        return "There are too few laundering attempts to say whether that holds on other data like this."
    if not all(each.f1 for each in alike.values()):
        return "The cases do not say whose each row is, so that is not claimed of other data."
    if open_ := [name for name, each in alike.items() if each.f1 and leader(each.f1) < 1]:
        return f"On other data like this, a lead over {listed(open_, 'or')} is not established."
    return "That also holds by attempt, and so on other data like this."


def _against(own: Standing, pairs: list[Difference], peers: set[str]) -> dict[str, Difference]:
    """Its differences from the bars and from the baselines. A shortcut that is compared is named once."""
    rivals = {
        rival: pair
        for pair in pairs
        for one, rival in ((pair.first, pair.second), (pair.second, pair.first))
        if one == own.name and rival not in peers
    }
    bars = {bar.title: rivals.pop(bar.second, bar) for bar in own.bars}
    return bars | rivals


def _next_step(
    comparison: Comparison, pair: Difference, available: int, manifest: Manifest | None
) -> str | None:
    """What could settle a pair, if it is open. Every step asks more than has been asked."""
    sides = [each for each in comparison.predictors if each.name in (pair.first, pair.second)]
    if leader(pair.f1):
        return None
    second = "flagging everything" if pair.second == EVERYTHING else pair.second
    goal = f"To decide between {pair.first} and {second}"
    if failed := [each.name for each in sides if each.failed]:
        return f"{goal}, first ask the failed requests again: repeat the eval command of {listed(failed)}."
    models = sorted((each for each in sides if each.kind == MODEL), key=lambda each: each.cases)
    if not models or pair.second == EVERYTHING:
        return None
    # The two parts of the width add in squares.
    if comparison.population == models[0].cases or pair.f1.high - pair.f1.low <= 2**1.5 * pair.answer_margin:
        noise = f"{goal}, more cases will do little, since the lead is within the noise of the answers."
        if all(each.run_variation and not each.run_variation.f1_sd for each in models):
            return f"{noise} It takes test data with more illicit rows."
        names, runs = listed([each.name for each in models]), 4 * max(each.runs for each in models)
        return (
            f"{noise} If those vary from run to run, repeat the eval command of {names} with --runs {runs}."
        )
    if manifest is None:
        return f"{goal}, draw more cases, with the sequential design."
    ratio = max(_RATIO, 4 * round(available / comparison.illicit - 1))
    again = f"{goal}, evaluate {listed([each.name for each in models])} again"
    if comparison.split != "test":
        return f"{again} on what this builds: {rebuild_command(manifest, {'splits.benign_ratio': ratio})}"
    if models[0].cases < available:
        # A run that stopped on this pair alone, or out of reach, would stop at once if it were repeated.
        more = min(2 * models[0].cases, available)
        short = listed([each.name for each in models if each.cases < more])
        return f"{goal}, repeat the eval command of {short} with --max-cases {more} and no --until option."
    changes: dict[str, object] = {"coreset.benign_ratio": ratio}
    if manifest.settings.get("coreset", {}).get("illicit"):
        changes["coreset.illicit"] = 4 * comparison.illicit
    elif comparison.illicit_sampled:
        goal += ", close the open alerts or review more rows ('aml-compact review draw'). Or"
        again = f"{goal} evaluate {listed([each.name for each in models])} again"
    if comparison.illicit_sampled:
        return f"{again} on what this builds: {rebuild_command(manifest, changes)}"
    rival = pair.second if models[0].name == pair.first else pair.first
    if not any(each.threshold or each.ablation for each in models):
        first = f"evaluate {models[1].name}, and then " if len(models) > 1 else "evaluate "
        again = f"{goal}, {first}{models[0].name} with --until-decided {shlex.quote(rival)},"
    changes["coreset.design"] = "sequential"
    return f"{again} on what this builds: {rebuild_command(manifest, changes)}"
