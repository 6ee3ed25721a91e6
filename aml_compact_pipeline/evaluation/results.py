"""What `evaluate` returns."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from aml_compact_pipeline.answers import predictions_table
from aml_compact_pipeline.contexts import summarise_tokens, token_counter
from aml_compact_pipeline.core.console import out, print_table
from aml_compact_pipeline.core.display import as_html, html_table, print_blocks
from aml_compact_pipeline.evaluation.goal import GoalResult
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.evaluation.store import Record
from aml_compact_pipeline.evaluation.stress.flips import Stress
from aml_compact_pipeline.scoring import Score, money

TRIAL_HEADER = ("Cases", "Asked", "Flagged", "Right typology", "No answer")


@dataclass(frozen=True)
class DryRun:
    """What is still to be asked. With a goal, the most that may be."""

    cases: int
    runs: int
    reused: int
    requests: int
    requests_per_case: int
    """The most. For an agent, the tokens below count only each case's first."""
    input_tokens: int
    longest_prompt_tokens: int
    max_output_tokens: int | None
    expected_output_tokens: int | None
    """From the saved answers, if there are any."""
    expected_reasoning_tokens: int | None
    expected_input_tokens: int | None
    """Over all of an agent's turns."""
    input_cost: float | None
    expected_cost: float | None
    max_cost: float | None
    tokenizer: str
    twins: int = 0
    """Of the requests, those for `--stress`."""

    @classmethod
    def of(cls, runs: Runs, twins: Runs | None = None) -> "DryRun":
        parts = [runs, twins] if twins else [runs]
        pending = [
            part.questions.prompts[case_id]
            for part in parts
            for run in part.numbers
            for case_id in part.pending(run, part.chosen)
        ]
        tokenizer = runs.release.setting("prompts.tokenizer")
        count = cache(token_counter(tokenizer))
        tokens = list(map(count, pending))
        max_tokens = runs.store.predictor.decoding.get("max_tokens")
        most = max_tokens and max_tokens * len(pending)

        def expected(name: str) -> int | None:
            given = (getattr(each, name) for each in runs if each.ending != "failed")
            counts = [each for each in given if each is not None]
            return round(len(pending) * sum(counts) / len(counts)) if counts else None

        def cost(read: int | None, written: int | None) -> float | None:
            known = read is not None and written is not None
            return runs.prices.of_tokens(read or 0, written or 0) if runs.prices and known else None

        agent = runs.questions.agent
        read = expected("input_tokens") if agent else sum(tokens)
        return cls(
            cases=len(runs.chosen),
            runs=len(runs.numbers),
            reused=sum(len(part.chosen) * len(part.numbers) for part in parts) - len(pending),
            requests=len(pending),
            requests_per_case=agent.most_turns + (agent.confidence == "logprobs") if agent else 1,
            input_tokens=sum(tokens),
            longest_prompt_tokens=max(tokens, default=0),
            max_output_tokens=None if agent else most,
            expected_output_tokens=expected("output_tokens"),
            expected_reasoning_tokens=expected("reasoning_tokens"),
            expected_input_tokens=read if agent else None,
            input_cost=cost(sum(tokens), 0),
            expected_cost=cost(read, expected("output_tokens")),
            max_cost=None if agent else cost(read, most),
            tokenizer=summarise_tokens([0], tokenizer)["tokenizer"],
            twins=twins.to_ask(twins.chosen) if twins else 0,
        )

    def lines(self) -> dict[str, str]:
        output = [f"at most {self.max_output_tokens:,}"] if self.max_output_tokens is not None else []
        if self.expected_output_tokens is not None:
            reasoning = f" ({count:,} of reasoning)" if (count := self.expected_reasoning_tokens) else ""
            output.append(f"about {self.expected_output_tokens:,}{reasoning}, going by the saved answers")
        costs = {
            "{} for the input": self.input_cost,
            "about {} in all": self.expected_cost,
            "at most {}": self.max_cost,
        }
        agent = f"Each case makes up to {self.requests_per_case}, and only its first is counted here"
        whole = f"; about {self.expected_input_tokens or 0:,} in all, going by the saved answers"
        lines = {
            "Cases": f"{self.cases:,}",
            "Runs": str(self.runs),
            "Requests": f"{self.requests:,}, beside {self.reused:,} answers already saved"
            + (f". {agent}" if self.requests_per_case > 1 else ""),
            "Twins": f"{self.twins:,} of those requests" if self.twins else "",
            "Input tokens": f"{self.input_tokens:,}; the longest prompt has {self.longest_prompt_tokens:,}"
            + (whole if self.expected_input_tokens else ""),
            "Output tokens": "; ".join(output) or "no limit set (see --max-tokens)",
            "Cost": "; ".join(text.format(money(cost)) for text, cost in costs.items() if cost is not None),
            "Counted by": self.tokenizer,
        }
        return {name: text for name, text in lines.items() if text}


@dataclass(frozen=True)
class Asked:
    """What one command asked. A score's `cost` counts all of the predictor's answers."""

    asked: int = 0
    reused: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    spent: float | None = None

    @classmethod
    def of(cls, runs: Runs, asked: Sequence[Record]) -> "Asked":
        held = sum(case_id in replies for replies in runs.replies.values() for case_id in runs.chosen)
        costs = [runs.prices.of(record) for record in asked] if runs.prices else [None]
        names = ("input_tokens", "output_tokens", "reasoning_tokens")
        tokens = {name: sum(getattr(record, name) or 0 for record in asked) for name in names}
        spent = None if None in costs else sum(cost or 0.0 for cost in costs)
        return cls(len(asked), held - len(asked), spent=spent, **tokens)

    def __add__(self, other: "Asked") -> "Asked":
        pairs = zip(astuple(self), astuple(other), strict=True)
        totals: list[Any] = [None if None in pair else sum(pair) for pair in pairs]
        return Asked(*totals)

    def __str__(self) -> str:
        reasoning = f" ({self.reasoning_tokens:,} of reasoning)" if self.reasoning_tokens else ""
        cost = "" if self.spent is None else f", costing {money(self.spent)}"
        return (
            f"Asked {self.asked:,} and reused {self.reused:,}, for {self.input_tokens:,} input "
            f"and {self.output_tokens:,} output tokens{reasoning}{cost}."
        )


@dataclass(frozen=True)
class TrialGroup:
    group: str
    asked: int
    flagged: int
    right_typology: int | None
    non_answers: int

    def cells(self) -> list[str]:
        return ["-" if value is None else str(value) for value in asdict(self).values()]


@dataclass(frozen=True)
class Evaluation:
    """A model's answers on a release. `score`, `compare` and `report` take it as predictions."""

    dataset: str
    version: str
    name: str
    predictor: str
    folder: Path
    split: str
    cases_in_release: int
    cases_asked: int = 0
    partial: bool = True
    paths: list[Path] = field(default_factory=list)
    """A file of predictions for each run."""
    spending: Asked = field(default_factory=Asked)
    sent: dict[str, Any] | None = None
    """The decoding settings that the first run's requests really held."""
    score: Score | None = None
    trial: list[TrialGroup] | None = None
    """Unweighted counts, in place of a score, while the answers are no sample."""
    goal: GoalResult | None = None
    run_warnings: list[str] = field(default_factory=list)
    dry_run: DryRun | None = None
    may_grow: str = ""
    """Beside a dry run: how far beyond these cases a goal may take it."""
    stress: Stress | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `eval --json` prints."""
        names = ("dataset", "version", "name", "split", "predictor", "folder")
        about = {name: str(getattr(self, name)) for name in names}
        if self.dry_run:
            return about | {"dry_run": True} | asdict(self.dry_run) | {"may_grow": self.may_grow or None}
        figures = self.score.to_dict() if self.score else {"trial": list(map(asdict, self.trial or []))}
        return (
            figures
            | about
            | asdict(self.spending)
            | {"files": list(map(str, self.paths)), "partial": self.partial, "sent": self.sent}
            | {"goal": self.goal and self.goal.to_dict(), "run_warnings": self.run_warnings}
            | ({"stress": self.stress.to_dict()} if self.stress else {})
        )

    def print(self) -> None:
        """What `eval` prints: the cost before, and the score or a trial's counts after."""
        if self.dry_run:
            out.print(f"Dry run of {self.predictor}, as {self.name}. Nothing was asked.")
            out.print("\n".join(f"{name:15}{text}" for name, text in self.dry_run.lines().items()))
            print_blocks([self.may_grow] * bool(self.may_grow))
            return
        sent = self.sent and f"Sent: {' '.join(f'{name}={value}' for name, value in self.sent.items())}"
        lines = [self.predictor, str(self.spending), f"Answers are in {self.folder}", sent or ""]
        out.print("\n".join(filter(None, [*lines, self.goal.statement if self.goal else ""])) + "\n")
        if self.score:
            print_blocks(self.score.blocks())
        else:
            out.print(
                f"PARTIAL: {self.cases_asked:,} of {self.cases_in_release:,} cases. These counts are "
                "unweighted and estimate nothing. For a score, run again without --limit and --probe.\n"
            )
            print_table(TRIAL_HEADER, (group.cells() for group in self.trial or []))
        print_blocks(self.stress.blocks() if self.stress else [])

    def _repr_html_(self) -> str:
        if self.dry_run:
            return html_table(
                f"Dry run of {self.predictor}. Nothing was asked.", [self.dry_run.lines()], [self.may_grow]
            )
        notes = [*self.run_warnings, *([self.goal.statement] if self.goal else []), str(self.spending)]
        twins = as_html(self.stress.blocks()) if self.stress else ""
        if self.score:
            about = {"Name": self.name, "Predictor": self.predictor, "Runs": str(len(self.paths))}
            return html_table("Answers", [about], notes) + self.score._repr_html_() + twins
        rows = [dict(zip(TRIAL_HEADER, group.cells(), strict=True)) for group in self.trial or []]
        return html_table(f"{self.predictor}: unweighted counts, which estimate nothing", rows, notes) + twins


def trial_groups(runs: Runs) -> list[TrialGroup]:
    """Counts over all runs: illicit cases by typology, then the benign ones."""
    answers = predictions_table(row for run in runs.numbers for row in runs.rows(run))
    cases = runs.release.cases[["case_id", "label", "typology"]]
    answers = answers[answers["case_id"].isin(runs.chosen)].astype({"case_id": "str"})
    answers = answers.merge(cases, on="case_id", suffixes=("_named", ""))
    return [
        TrialGroup(
            group="benign" if benign else "illicit" if pd.isna(typology) else f"illicit, {typology}",
            asked=len(group),
            flagged=int(group["prediction"].sum()),
            right_typology=None if pd.isna(typology) else int(group["typology_named"].eq(typology).sum()),
            non_answers=int(group["prediction"].isna().sum()),
        )
        for (benign, typology), group in answers.groupby([answers["label"].eq(0), "typology"], dropna=False)
    ]
