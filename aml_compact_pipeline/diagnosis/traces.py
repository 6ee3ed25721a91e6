"""How long the answers are, and how far they are grounded, for right and for wrong verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import Drawn, Figure, TextTable, count, percent
from aml_compact_pipeline.diagnosis.grounding import FINDINGS, GRADES, Grounder
from aml_compact_pipeline.diagnosis.measures import Row


@dataclass(frozen=True)
class Traces(Figure):
    trace_length: list[Row]
    grounding: list[Row]

    @classmethod
    def of(cls, traces: pd.DataFrame, grounder: Grounder) -> Self:
        return cls(trace_length(traces), grounder.summarise(traces))

    def tables(self) -> Iterator[TextTable]:
        if not self.grounding:
            return
        shares = (*GRADES, "grounded_by_chance")
        names = [
            "",
            "Traces",
            "Median words (quartiles)",
            *(key.replace("_", " ").capitalize() for key in shares),
        ]
        columns = [
            [
                f"{row['verdict'].capitalize()} verdicts",
                f"{row['traces']:,}" + f" of {length['traces']:,}" * (row["traces"] < length["traces"]),
                "{} ({}–{})".format(*(count(length[key]) for key in ("median", "q1", "q3"))),
                *(Drawn(percent(row[key]), row[key]) for key in shares),
            ]
            for length, row in zip(self.trace_length, self.grounding, strict=True)
        ]
        header, *rows = zip(names, *columns, strict=True)
        yield TextTable(header, rows, "Grounding of the traces in the sample")
        claims = [
            [row["verdict"], kind, *(f"{size:,}" for size in findings.values())]
            for row in self.grounding
            for kind, findings in row["claims"].items()
        ]
        yield TextTable(
            ["Verdict", "Claim", *map(str.capitalize, FINDINGS)],
            claims,
            "Their claims, against the case's graph",
        )

    def sentences(self) -> Iterator[str]:
        if self.grounding:
            yield (
                "A trace is grounded if it cites nothing false, and either a true amount or true transfers "
                "that few other cases share. By chance is the same test against another case."
            )
        if any(
            row["traces"] < of["traces"] for row, of in zip(self.grounding, self.trace_length, strict=True)
        ):
            yield "A random part of the traces was checked. 'aml-compact diagnose' checks all."


def trace_length(traces: pd.DataFrame) -> list[Row]:
    """Quartiles of the words in an answer, for right and for wrong verdicts."""
    words = np.array([len(trace.split()) for trace in traces["trace"]])
    rows: list[Row] = []
    for verdict, among in (("right", traces["right"].to_numpy()), ("wrong", ~traces["right"].to_numpy())):
        if among.any():
            low, median, high = np.percentile(words[among], [25, 50, 75]).tolist()
            rows.append(
                {"verdict": verdict, "traces": int(among.sum()), "q1": low, "median": median, "q3": high}
            )
    return rows
