"""A study's result in a terminal."""

from typing import Any

from aml_compact_pipeline.core.console import out, print_table
from aml_compact_pipeline.core.stage import Summary

_PERCENT = ("f1", "coverage", "within_tolerance", "flag_rate")
_POINTS = ("bias", "mae", "rmse", "width", "deviation")


def print_study(name: str, dataset: str, result: Summary) -> None:
    out.print(f"{name}: {result['description']}", style="bold")
    if "skipped" in result:
        out.print(f"Skipped. {result['skipped']}\n")
        return
    title = dataset + " (simulated)" * result.get("simulated", False)
    if "draws" in result:
        title += (
            f": {result['test_rows']:,} test rows, {result['illicit']:,} illicit; {result['draws']:,} draws"
        )
    out.print(title)
    for lines in result.values():
        if isinstance(lines, list) and lines and isinstance(lines[0], dict):
            out.print()
            header = [
                column + " %" * (column in _PERCENT) + " pp" * (column in _POINTS) for column in lines[0]
            ]
            print_table(header, ([_cell(*item) for item in line.items()] for line in lines))
    out.print("".join(f"\n  {path}" for path in result["files"]) + "\n")


def _cell(column: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if column in (*_PERCENT, *_POINTS):
        # Poor predictors have an F1 of tenths of a percent, and errors smaller still.
        return f"{100 * value:.2f}" if value == 0 or abs(value) >= 0.001 else f"{100 * value:.4f}"
    if isinstance(value, float):
        return f"{value:,.1f}".removesuffix(".0") if value >= 10 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
