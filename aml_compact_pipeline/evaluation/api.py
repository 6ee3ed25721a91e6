"""`evaluate`: a model's answers on a release."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.threads import limited
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.evaluation.options import Options
from aml_compact_pipeline.evaluation.plain_table import PlainTable, open_cases
from aml_compact_pipeline.evaluation.privacy import remote_allowed
from aml_compact_pipeline.evaluation.results import Evaluation
from aml_compact_pipeline.evaluation.single import MoreCases, ask_one, rehearse_one
from aml_compact_pipeline.scoring import Cases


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
    gate: float | str | None = None,
    runs: int = 1,
    limit: int | None = None,
    probe: bool = False,
    stress: bool = False,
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
    more_cases: MoreCases | None = None,
) -> Evaluation:
    """Ask a model about the cases of a release, keep its answers, and score them. Call it again to resume.

    The arguments are the options of `aml-compact eval`. `release` may also be a plain table of cases.
    `model` is PROVIDER/MODEL, as in Inspect. Prices are for a million tokens. `allow_remote_models` lets
    a private ledger's cases leave this machine; unset, the dataset's settings decide. `more_cases` builds
    the larger release that a goal may need, and the package's own `evaluate` supplies it.
    """
    other = until_decided.name if isinstance(until_decided, Evaluation) else until_decided
    options = Options(
        model, base_url=base_url, variant=str(variant), name=name, runs=runs, limit=limit, probe=probe,
        until_width=until_width, until_decided=None if other is None else str(other), max_cases=max_cases,
        max_cost=max_cost, input_price=input_price, output_price=output_price, confidence=confidence,
        max_calls=max_calls, max_case_tokens=max_case_tokens, temperature=temperature, top_p=top_p,
        max_tokens=max_tokens, seed=seed, reasoning_effort=reasoning_effort, max_connections=max_connections,
        max_retries=max_retries, timeout=timeout, retry=retry, ignore_token_counts=ignore_token_counts,
        gate=gate, stress=stress,
    )  # fmt: skip
    home = Home.default()
    release = open_cases(release, prompts, split)
    allowed = remote_allowed(home, release) if allow_remote_models is None else allow_remote_models is True
    if dry_run:
        return rehearse_one(home, release, options)
    return ask_one(home, release, options, release.private and not allowed, more_cases)
