from dataclasses import dataclass, field
from math import nan

from aml_compact_pipeline.core.display import (
    NOTHING,
    Figure,
    TextTable,
    Title,
    as_html,
    as_latex,
    print_blocks,
)


@dataclass(frozen=True)
class Toy(Figure):
    share: float
    name: str = field(repr=False)
    extra: int | None = None

    def tables(self):
        yield TextTable.of([{"Name": self.name, "Share": "5%", "Blank": NOTHING}], "Shares")
        yield TextTable(["Never"], [])

    def sentences(self):
        yield f"{self.name} has a share."


def test_json_leaves_out_what_is_only_for_showing_or_does_not_apply():
    assert Toy(nan, "a").to_dict() == {"share": None}
    assert Toy(0.5, "a", 0).to_dict() == {"share": 0.5, "extra": 0}


def test_every_renderer_shows_a_figure_and_keeps_names_as_text(capsys):
    blocks = [Title("Top"), *Toy(0.05, "[x] <b>_|").blocks()]
    print_blocks(blocks)
    shown = {
        "[x] <b>_|": capsys.readouterr().out,
        "[x] &lt;b&gt;_|": as_html(blocks),
        r"{[}x{]} \textless{}b\textgreater{}\_\textbar{}": as_latex(blocks),
    }
    for name, text in shown.items():
        assert text.count(name) == 2
        assert "Top" in text and "Shares" in text
        assert "Blank" not in text and "Never" not in text
