"""What to run next, to decide a pair that is open."""

import shlex

from aml_compact_pipeline.answers import OUTSIDE_AGENT
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.estimation import leader
from aml_compact_pipeline.release import Release, rebuild_command
from aml_compact_pipeline.scoring.comparisons.comparison import Comparison, Standing
from aml_compact_pipeline.scoring.figures.differences import Difference
from aml_compact_pipeline.scoring.predictions.saved import PREDICTOR
from aml_compact_pipeline.scoring.wording import EVERYTHING, MODEL, listed

_RATIO = 40


def next_step(comparison: Comparison, pair: Difference, release: Release | None) -> str | None:
    """The pair is of the leaderboard that gives the tiers. Every step asks more than has been asked."""
    if leader(pair.f1):
        return None
    board = comparison.leaderboard
    lines = {name: line for name in (pair.first, pair.second) if (line := board.line(name))}
    models = [each for each in comparison.predictors if each.name in lines and each.kind == MODEL]
    models.sort(key=lambda each: lines[each.name].cases or 0)
    second = "flagging everything" if pair.second == EVERYTHING else pair.second
    goal = f"To decide between {pair.first} and {second}{f' {board.title.lower()}' * bool(comparison.gated)}"
    gate = ["--gate", board.gate] if board.gate else []

    def ask(who: list[Standing], words: str, *options: object) -> str:
        """With the commands, if `eval` saved their answers."""
        if not (release and all(each.saved_as for each in who)):
            return f"{words}."
        if served := [each for each in who if _was_served(release, str(each.saved_as))]:
            return f"{words}. Start serve again for {_names(served)}: see its --retry and --run."
        commands = (eval_command(release, str(each.saved_as), *options, *gate) for each in who)
        return f"{words}: {' && '.join(commands)}"

    if failed := [each for each in models if lines[each.name].failed]:
        return ask(failed, f"{goal}, first ask the failed requests of {_names(failed)} again")
    if not models or pair.second == EVERYTHING:
        return None
    shortest = lines[models[0].name].cases or 0
    # The two parts of the width add in squares.
    if shortest >= board.judged or pair.f1.high - pair.f1.low <= 2**1.5 * pair.answer_margin:
        noise = f"{goal}, more cases will do little, since the lead is within the noise of the answers."
        if all(each.run_variation and not each.run_variation.f1_sd for each in models):
            return f"{noise} It takes test data with more illicit rows."
        runs = 4 * max(each.gated.runs if board.gate and each.gated else each.runs for each in models)
        return ask(models, f"{noise} If those vary, give {_names(models)} {runs} runs", "--runs", runs)
    if release is None:
        return f"{goal}, draw more cases."
    rival = pair.second if models[0].name == pair.first else pair.first
    if shortest < board.available:
        short = [each for each in models if (lines[each.name].cases or 0) < board.available]
        return ask(short, f"{goal}, ask {_names(short)} the other cases")
    asked = not any(each.threshold or each.ablation for each in models)
    if release.design.ordered and comparison.split == "test" and asked:
        saved = next((each.saved_as for each in models[1:]), rival)
        words = f"{goal}, make more cases and ask them"
        return ask(models[:1], words, "--until-decided", saved) if saved else f"{words}."
    return _rebuild(comparison, goal, _names(models), release)


def _was_served(release: Release, name: str) -> bool:
    saved = (Home.default().evaluations / release.dataset).glob(f"*/{name.partition('@')[0]}/**/{PREDICTOR}")
    return any(read_json(path).get("model") == OUTSIDE_AGENT for path in saved)


def eval_command(release: Release, name: str, *options: object) -> str:
    """The command that goes on with a saved evaluation."""
    at_home = release.folder.is_relative_to(Home.default().releases)
    split = [] if release.split_name == "test" else ["--split", release.split_name]
    where = f"{release.dataset}@{release.version}" if at_home else release.folder
    return shlex.join(map(str, ["aml-compact", "eval", where, "--name", name, *split, *options]))


def _rebuild(comparison: Comparison, goal: str, names: str, release: Release) -> str:
    manifest, cases = release.manifest, sum(each.sampled for each in release.manifest.strata)
    ratio = max(_RATIO, 4 * round(cases / comparison.illicit - 1))
    changes: dict[str, object] = {
        f"{'coreset' if comparison.split == 'test' else 'splits'}.benign_ratio": ratio
    }
    if comparison.split == "test" and manifest.settings.get("coreset", {}).get("illicit"):
        changes["coreset.illicit"] = 4 * comparison.illicit
    elif comparison.split == "test" and comparison.illicit_sampled:
        draw = shlex.join(["aml-compact", "review", "draw", release.dataset, "--out", "sheet.xlsx"])
        return f"{goal}, close the open alerts, or review more rows: {draw}"
    return f"{goal}, evaluate {names} again on what this builds: {rebuild_command(manifest, changes)}"


def _names(predictors: list[Standing]) -> str:
    return listed([each.name for each in predictors])
