"""A score, as people read it."""

from typing import Any

from aml_compact_pipeline.core.console import out, print_table
from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.scoring.scores import METRICS
from aml_compact_pipeline.scoring.wording import BANDED_NOTE, caveats, ends, percent, provenance

_TITLES = ("Precision", "Recall", "F1")


def print_score(result: dict[str, Any]) -> None:
    """Print the result of `Benchmark.score`."""
    out.print(provenance(result))
    if result["predictor"]:
        out.print(f"Predictor: {result['predictor']}")
    if "description" in result:
        out.print(result["description"])
    out.print()
    print_table(("", *_TITLES), _rows(result))
    out.print()
    for line in (*_details(result), *caveats(result)):
        out.print(line)
    if "golden" in result:
        from aml_compact_pipeline.scoring.golden import golden_lines

        out.print("\n" + "\n".join(golden_lines(result["golden"])))


def _rows(result: dict[str, Any]) -> list[list[str]]:
    def row(title: str, figures: dict[str, Any]) -> list[str]:
        values = (figures[name] for name in METRICS)
        return [title, *(percent(value["value"] if isinstance(value, dict) else value) for value in values)]

    def with_ends(title: str, figures: dict[str, Any]) -> list[list[str]]:
        return [row(title, figures), ["  95% interval", *(ends(figures[name]) for name in METRICS)]]

    rows = with_ends(
        "Estimate" if result["runs"] == 1 else f"Estimate (mean of {result['runs']} runs)", result
    )
    if result.get("exact"):
        rows.append(row("On the whole test partition", result["exact"]))
    if missing := result["non_answers"]:
        rows += [row("If non-answers were all right", missing["best_case"])]
        rows += [row("If non-answers were all wrong", missing["worst_case"])]
    for alert in result.get("alerts", []):
        title = f"Alerts: {alert['name']}"
        rows += [row(f"{title} (exact)", alert["exact"])] if alert["exact"] else with_ends(title, alert)
    rows.append(row("Flag everything", result["flag_everything"]))
    if result["population"] > result["cases"]:
        rows.append(row("Unweighted (these cases only)", result["unweighted"]))
    return rows


def _details(result: dict[str, Any]) -> list[str]:
    lines = [f"Precision lift: {result['precision_lift']['value']:,.2f}× the share of illicit rows."]
    if typology := result["typology"]:
        lines.append(
            f"Typology F1: {percent(typology['f1'])} on {typology['cases']:,} typed illicit cases; "
            f"{percent(typology['f1_on_true_positives'])} on those that were flagged."
        )
        if typology["unknown_names"]:
            lines.append(
                f"Not typologies of these cases, so counted wrong: {some(typology['unknown_names'])}."
            )
    if result["average_precision"] is not None:
        lines.append(f"Weighted average precision: {percent(result['average_precision'])} (no interval).")
    if spread := result["run_variation"]:
        lines.append(
            f"Between runs, F1 goes from {percent(spread['f1_min'])} to {percent(spread['f1_max'])}. "
            "The interval is sampling error alone."
        )
    if missing := result["non_answers"]:
        statuses = ", ".join(f"{count:,} {status}" for status, count in missing["by_status"].items())
        lines.append(f"Non-answers: {percent(missing['share'])} ({statuses}). They count as not flagged.")
    if result["fell_back_to"]:
        lines.append(
            "A case of the lowest strata was flagged, against the model interval's assumption, "
            "so this is the guaranteed interval."
        )
    elif result["design"] == "banded" and result["interval"] == "guaranteed" and _lopsided(result["f1"]):
        lines.append(BANDED_NOTE)
    return lines


def _lopsided(f1: dict[str, float]) -> bool:
    return f1["value"] - f1["low"] > max(0.1, 3 * (f1["high"] - f1["value"]))
