from dataclasses import dataclass

from aml_compact_pipeline.core.display import TextTable
from aml_compact_pipeline.scoring.figures.base import ScoreFigure


@dataclass(frozen=True)
class Flagged(ScoreFigure):
    cases: int

    heading = "Flagged"

    def tables(self):
        return [TextTable(["", "Cases"], [["Flagged", str(self.cases)]])]

    def sentences(self):
        return [f"It flags {self.cases}.", "These are counts."]


def test_a_figure_with_a_heading_needs_nothing_more_to_stand_in_a_comparison():
    first, second, *sentences = Flagged.beside({"a": Flagged(1), "b": Flagged(2)})
    assert (first.title, first.rows) == ("a", [["Flagged", "1"]])
    assert (second.title, second.rows) == ("b", [["Flagged", "2"]])
    assert sentences == ["a: It flags 1.", "These are counts.", "b: It flags 2."]
