"""A diagnosis and an audit, as tables in the terminal."""

from collections.abc import Iterable, Sequence

from aml_compact_pipeline.core.console import out, print_table
from aml_compact_pipeline.diagnosis.audit import CHECKS, Audit, Kappa
from aml_compact_pipeline.diagnosis.grounding import FINDINGS, GRADES
from aml_compact_pipeline.diagnosis.hybrids import TRIAGE_CAVEAT
from aml_compact_pipeline.diagnosis.results import Diagnosis, Heading, Hybrid, PredictorDiagnosis
from aml_compact_pipeline.diagnosis.wording import (
    CONCENTRATION,
    NOTHING,
    OVERLAP,
    count,
    either_way,
    figure,
    rate,
)
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.scoring import CENSUS_NOTE, FAILED, ends


def print_diagnosis(result: Diagnosis) -> None:
    out.print(f"{_title(result)}; design {result['design']}, {result['interval']} 95% interval.")
    if result["design"] != "census":
        out.print("Cases are counts in the sample. Rows are weighted estimates for the whole test partition.")
    elif not any(FAILED in one["non_answer_cases"] for one in result["predictors"].values()):
        out.print(CENSUS_NOTE)
    for caveat in result["caveats"]:
        out.print(caveat)
    for name, one in result["predictors"].items():
        out.print(
            f"\n{name}" + (f" (means over {one['runs']} runs)" if one["runs"] > 1 else ""), style="bold"
        )
        _print_scores(one)
        _print_errors(one, result["reference"])
        _print_traces(one)
        _print_hybrids(one["hybrids"], failed=FAILED in one["non_answer_cases"])
    if ranks := result["rank_correlation"]:
        out.print(
            "\nRank correlation of weighted and unweighted F1 across predictors: "
            f"Spearman {ranks['spearman']:.2f}, Kendall {ranks['kendall']:.2f}."
        )


def print_audit(heading: Heading, result: Audit) -> None:
    sampled = ", ".join(f"{name.replace('_', ' ')} {size:,}" for name, size in result["sampled"].items())
    out.print(f"{_title(heading)}; {result['traces']:,} traces ({sampled}).")
    checks = [check.capitalize() for check in CHECKS]
    _section(
        "Shares of this sample that pass. The first three checks read words alone, and show no grounding.",
        ["Rater", "Kind", "Rated in all", "Verdict", *checks, "First three"],
        (
            [rater["name"], rater["kind"], f"{rater['rated']:,}", verdict, *map(rate, rates.values())]
            for rater in result["raters"]
            for verdict, rates in rater["pass_rates"].items()
            if verdict in ("right", "wrong")
        ),
    )
    kappas = [("Cohen", each) for each in result["cohen_kappa"]]
    kappas += [("Fleiss", result["fleiss_kappa"])] if result["fleiss_kappa"] else []
    _section(
        f"Agreement, with the traces compared. {NOTHING} is undefined: no trace, or one rating throughout.",
        ["Kappa", "Raters", *checks],
        (
            [
                kind,
                ", ".join(each["raters"]),
                *map(_kappa, (each["parse"], each["recall"], each["match"], each["conclude"])),
            ]
            for kind, each in kappas
        ),
    )


def _kappa(agreement: Kappa) -> str:
    kappa = NOTHING if agreement["kappa"] is None else f"{agreement['kappa']:.2f}"
    return f"{kappa} ({agreement['traces']:,})"


def _title(result: Heading) -> str:
    return f"{result['dataset']} {result['version']}" + (", simulated data" if result["simulated"] else "")


def _section(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if listed := list(rows):
        out.print(f"\n{title}")
        print_table(header, listed)


def _print_scores(one: PredictorDiagnosis) -> None:
    over = one["over_prediction"]
    f1 = one["f1"]
    interval = ends(Metric(0, f1["low"], f1["high"]), FAILED in one["non_answer_cases"])
    out.print(f"F1 {rate(f1['value'])} ({interval}); unweighted {rate(one['unweighted_f1'])}.")
    for note in filter(None, [one["assumption"], *one["caveats"]]):
        out.print(note)
    out.print(
        f"Flags {either_way(over, 'illicit_flag_rate')} of illicit rows and "
        f"{either_way(over, 'benign_flag_rate')} of benign rows: {either_way(over, 'ratio', figure)} flags "
        f"per illicit row ({either_way(over, 'sample_ratio', figure)} unweighted)."
    )
    if missing := {status: size for status, size in one["non_answer_cases"].items() if status != FAILED}:
        statuses = ", ".join(f"{count(size)} {status}" for status, size in missing.items())
        out.print(f"Cases without a verdict, counted as not flagged: {statuses}.")


def _print_errors(one: PredictorDiagnosis, reference: str) -> None:
    _section(
        f"Error overlap with the {reference}",
        ["", "Illicit cases", "Mean score", "Benign cases", "Benign rows", "Mean score"],
        (
            [
                OVERLAP[row["group"]].format(reference=reference),
                count(row["illicit_cases"]),
                figure(row["illicit_mean_score"]),
                count(row["benign_cases"]),
                count(row["benign_rows"]),
                figure(row["benign_mean_score"]),
            ]
            for row in one["error_overlap"]
        ),
    )
    confusion = one["typology_confusion"]
    commonest = {
        true: confusion["predicted"][counts.index(max(counts))]
        for true, counts in zip(confusion["true"], confusion["illicit_cases"], strict=True)
    }
    _section(
        "Illicit cases by typology",
        ["Typology", "Cases", "Recall", "Named right", "Commonest answer"],
        (
            [
                row["typology"] or "(unknown)",
                f"{row['illicit_cases']:,}",
                either_way(row, "recall"),
                either_way(row, "named_right"),
                commonest.get(row["typology"] or "", NOTHING),
            ]
            for row in one["recall_by_typology"]
        ),
    )
    named = one["typology_concentration"]
    _section(
        "Concentration of typologies",
        ["", "Commonest", "Its share", "Effective number"],
        (
            [CONCENTRATION[key], each["top"], rate(each["top_share"]), figure(each["effective_typologies"])]
            for key, each in named.items()
            if each and named["all_flags"]
        ),
    )


def _print_traces(one: PredictorDiagnosis) -> None:
    _section(
        "Traces in the sample",
        ["Verdict", "Traces", "Median words", *map(str.capitalize, GRADES), "Grounded by chance"],
        (
            [
                row["verdict"],
                f"{row['traces']:,}",
                count(length["median"]),
                *map(
                    rate, (row["grounded"], row["contradicted"], row["unspecific"], row["grounded_by_chance"])
                ),
            ]
            for length, row in zip(one["trace_length"], one["grounding"], strict=True)
        ),
    )
    _section(
        "Their claims, against the case's graph",
        ["Verdict", "Claim", *map(str.capitalize, FINDINGS)],
        (
            [row["verdict"], kind, *(f"{size:,}" for size in findings.values())]
            for row in one["grounding"]
            for kind, findings in row["claims"].items()
        ),
    )


def _print_hybrids(rows: list[Hybrid], *, failed: bool) -> None:
    _section(
        "Hybrids",
        ["", "F1", "95% interval", "Precision", "Recall", "Rows routed"],
        (
            [
                row["description"] + (" (uses labels)" if row["uses_labels"] else ""),
                rate(row["f1"]["value"]),
                ends(Metric(0, row["f1"]["low"], row["f1"]["high"]), failed and row is not rows[0]),
                rate(row["precision"]["value"]),
                rate(row["recall"]["value"]),
                count(row["routed_rows"]),
            ]
            for row in rows
        ),
    )
    if any(row["uses_labels"] for row in rows):
        out.print(TRIAGE_CAVEAT)
