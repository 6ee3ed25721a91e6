"""`evaluate`: a model's answers on a release."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from aml_compact_pipeline.answers import Predictor, decoding_settings
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.threads import limited
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.evaluation.goal import Pursuit
from aml_compact_pipeline.evaluation.models import open_model
from aml_compact_pipeline.evaluation.notices import final_notices
from aml_compact_pipeline.evaluation.plain_table import PlainTable, open_cases, to_score
from aml_compact_pipeline.evaluation.prices import Budget, given_prices
from aml_compact_pipeline.evaluation.privacy import remote_allowed
from aml_compact_pipeline.evaluation.questions import questions_for
from aml_compact_pipeline.evaluation.results import Asked, DryRun, Evaluation, trial_groups
from aml_compact_pipeline.evaluation.runner import Runner
from aml_compact_pipeline.evaluation.runs import Runs, asking_order
from aml_compact_pipeline.evaluation.server_check import ServerCheck
from aml_compact_pipeline.evaluation.store import AnswerStore
from aml_compact_pipeline.release import handed_out, probe_cases, probe_note
from aml_compact_pipeline.scoring import STATUSES, Cases, score


@limited()
def evaluate(
    release: Cases | PlainTable,
    model: str,
    *,
    base_url: str | None = None,
    variant: str | Path = "zero-shot",
    split: str | None = None,
    prompts: str | Path | pd.DataFrame | None = None,
    name: str | None = None,
    runs: int = 1,
    limit: int | None = None,
    probe: bool = False,
    until_width: float | None = None,
    until_decided: str | Path | Evaluation | None = None,
    max_cases: int | None = None,
    max_cost: float | None = None,
    input_price: float | None = None,
    output_price: float | None = None,
    confidence: Literal["logprobs", "stated"] | None = None,
    max_calls: int | None = None,
    max_case_tokens: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    max_tokens: int | None = None,
    seed: int | None = None,
    reasoning_effort: str | None = None,
    max_connections: int = Connection.max_connections,
    max_retries: int = Connection.max_retries,
    timeout: int = Connection.timeout,
    retry: str | Sequence[str] = (),
    ignore_token_counts: bool = False,
    allow_remote_models: bool | None = None,
    dry_run: bool = False,
) -> Evaluation:
    """Ask a model about the cases of a release, keep its answers, and score them. Call it again to resume.

    The arguments are the options of `aml-compact eval`. `release` may also be a plain table of cases.
    `model` is PROVIDER/MODEL, as in Inspect. Prices are for a million tokens. `allow_remote_models` lets
    a private ledger's cases leave this machine; unset, the dataset's settings decide.
    """
    counts = {"runs": runs, "limit": limit, "max_tokens": max_tokens, "max_connections": max_connections}
    for option, count in (counts | {"timeout": timeout}).items():
        if count is not None and count < 1:
            raise UserError(f"{option} must be 1 or more, and is {count}.")
    home = Home.default()
    release = open_cases(release, prompts, split)
    allowed = remote_allowed(home, release) if allow_remote_models is None else allow_remote_models is True
    local_only = release.private and not allowed
    check = ServerCheck(check_counts=not ignore_token_counts)
    questions = questions_for(
        release, str(variant), confidence, max_calls, max_case_tokens, check.check_counts
    )
    decoding = decoding_settings(
        temperature, top_p, max_tokens=max_tokens, seed=seed, reasoning_effort=reasoning_effort
    )
    predictor = Predictor(model=model, variant=questions.label, decoding=decoding, setup=questions.setup)
    store = AnswerStore(home, release, predictor, name, questions.template)
    prices = given_prices(input_price, output_price) or store.prices()
    budget = None
    if max_cost is not None:
        if prices is None or not 0 < max_cost < math.inf:
            raise UserError("--max-cost needs an amount above 0, with --input-price and --output-price.")
        budget = Budget(max_cost, prices, max_tokens)

    trial = probe or limit is not None
    chosen = asking_order(release)
    if trial:
        chosen = (probe_cases(release) if probe else list(handed_out(release, release.cases)["case_id"]))[
            :limit
        ]
    pursuit = None
    has_goal = (until_width, until_decided, max_cases) != (None, None, None)
    if has_goal and trial:
        raise UserError("A trial (--limit, --probe) has no interval to wait for. Use --max-cases instead.")
    if has_goal or (budget and release.design.ordered and not trial):
        other = until_decided.name if isinstance(until_decided, Evaluation) else until_decided
        if other == store.name:
            raise UserError(f"--until-decided needs another predictor, and {other} is this one.")
        capped = max_cases is not None or budget is not None
        pursuit = Pursuit(release, until_width, None if other is None else str(other), max_cases, capped)
        chosen = chosen[: pursuit.most]

    answers = Runs(release, store, questions, chosen, range(1, runs + 1), _to_retry(retry), prices)
    kept = store.name, store.label, store.folder
    about = Evaluation(release.dataset, release.version, *kept, release.split_name, len(answers.order))
    if dry_run:
        answers.load()
        return replace(about, dry_run=DryRun.of(answers))
    opened = open_model(model, base_url, local_only=local_only)
    runner = Runner(
        answers, opened, Connection(max_connections, max_retries, timeout), check, pursuit, budget
    )
    runner.ask(named=name is not None)
    if probe:
        runner.warn(probe_note(release))
    return _result(about, runner, trial=trial)


def _result(about: Evaluation, runner: Runner, *, trial: bool) -> Evaluation:
    runs, complete = runner.runs, runner.runs.complete
    spent_up = bool(runner.budget and runner.budget.spent_up)
    if spent_up and not (complete or trial):
        raise UserError(
            f"--max-cost ran out at {runs.length():,} of the {runs.least:,} cases that a score needs. "
            f"The answers so far are kept in {about.folder}. Raise it to go on."
        )
    for notice in final_notices(runs):
        runner.warn(notice)
    if spent_up and not runner.pursuit:
        runner.warn("Asking stopped at --max-cost.")
    return replace(
        about,
        partial=not complete,
        predictor=runs.label,
        cases_asked=sum(case_id in runs.replies[1] for case_id in runs.chosen),
        paths=runs.paths,
        spending=Asked.of(runs, runner.asked),
        sent=next((record.sent for record in runs if record.sent is not None), None),
        score=score(to_score(runs.release), runs.paths) if complete else None,
        trial=None if complete else trial_groups(runs),
        goal=runner.pursuit.result(runs, spent_up) if runner.pursuit and complete else None,
        run_warnings=runner.warnings,
    )


def _to_retry(given: str | Iterable[str]) -> frozenset[str]:
    listed = given if isinstance(given, str) else ",".join(given)
    statuses = frozenset(listed.lower().replace(",", " ").replace("-", "_").split())
    if unknown := sorted(statuses - {*STATUSES, "too_long"}):
        raise UserError(
            f"--retry takes too-long or the statuses {', '.join(STATUSES)}, and not {some(unknown)}."
        )
    return statuses
