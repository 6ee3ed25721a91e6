"""What `eval` prints: the cost before, and the score or a trial's counts after."""

from aml_compact_pipeline.core.console import out, print_table
from aml_compact_pipeline.evaluation.results import TRIAL_HEADER, Evaluation
from aml_compact_pipeline.scoring import print_score


def print_evaluation(evaluation: Evaluation) -> None:
    if evaluation.dry_run:
        out.print(f"Dry run of {evaluation.predictor}, as {evaluation.name}. Nothing was asked.")
        for name, text in evaluation.dry_run.lines().items():
            out.print(f"{name:15}{text}")
        return
    out.print(f"{evaluation.predictor}\n{evaluation.spending}\nAnswers are in {evaluation.folder}")
    if evaluation.sent:
        out.print(f"Sent: {' '.join(f'{name}={value}' for name, value in evaluation.sent.items())}")
    if evaluation.goal:
        out.print(evaluation.goal.statement)
    out.print()
    if evaluation.score:
        print_score(evaluation.score)
        return
    out.print(
        f"PARTIAL: {evaluation.cases_asked:,} of {evaluation.cases_in_release:,} cases. These counts are "
        "unweighted and estimate nothing. For a score, run again without --limit and --probe.\n"
    )
    print_table(TRIAL_HEADER, (group.cells() for group in evaluation.trial or []))
