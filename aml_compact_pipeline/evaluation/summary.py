"""What `eval` prints: the cost before, and the score or a trial's counts after."""

from typing import Any

import pandas as pd

from aml_compact_pipeline.contexts.tokens import summarise_tokens, token_counter
from aml_compact_pipeline.core.console import out, print_json, print_table, warn
from aml_compact_pipeline.evaluation.runner import Evaluation
from aml_compact_pipeline.scoring.answers.replies import predictions_table
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.predictions import read_runs
from aml_compact_pipeline.scoring.score_text import print_score


def show_plan(evaluation: Evaluation, *, as_json: bool) -> None:
    pending = [case_id for run in evaluation.run_numbers for case_id in evaluation.pending(run)]
    tokenizer = evaluation.release.manifest.settings.get("prompts", {}).get("tokenizer")
    tokens = {case_id: token_counter(tokenizer)(evaluation.prompts[case_id]) for case_id in set(pending)}
    max_tokens = evaluation.store.predictor.decoding.get("max_tokens")
    plan = _about(evaluation) | {
        "dry_run": True,
        "cases": len(evaluation.chosen),
        "runs": evaluation.runs,
        "reused": len(evaluation.chosen) * evaluation.runs - len(pending),
        "requests": len(pending),
        "input_tokens": sum(tokens[case_id] for case_id in pending),
        "longest_prompt_tokens": max(tokens.values(), default=0),
        "max_output_tokens": max_tokens and max_tokens * len(pending),
        "tokenizer": summarise_tokens([0], tokenizer)["tokenizer"],
    }
    if as_json:
        print_json(plan)
        return
    output = f"at most {plan['max_output_tokens']:,}" if max_tokens else "no limit set (see --max-tokens)"
    out.print(
        f"Dry run of {plan['predictor']}, as {plan['name']}. Nothing was asked.\n"
        f"Cases          {plan['cases']:,} of {len(evaluation.prompts):,}\n"
        f"Runs           {plan['runs']}\n"
        f"Requests       {plan['requests']:,}, beside {plan['reused']:,} answers already saved\n"
        f"Input tokens   {plan['input_tokens']:,}; the longest prompt has {plan['longest_prompt_tokens']:,}\n"
        f"Output tokens  {output}\n"
        f"Counted by     {plan['tokenizer']}"
    )


def show_result(evaluation: Evaluation, *, as_json: bool) -> None:
    result: dict[str, Any] = _about(evaluation) | _spending(evaluation) | {"partial": not evaluation.complete}
    _warn_of_non_answers(evaluation)
    if evaluation.complete:
        release = evaluation.release
        result = Benchmark.of(release).score(read_runs(release.cases, evaluation.files)) | result
    else:
        result["trial"] = _trial(evaluation)
    if as_json:
        print_json(result)
        return
    out.print(
        f"Asked {result['asked']:,} and reused {result['reused']:,}, for {result['input_tokens']:,} input "
        f"and {result['output_tokens']:,} output tokens.\nAnswers are in {result['folder']}\n"
    )
    if evaluation.complete:
        print_score(result)
        return
    out.print(
        f"PARTIAL: {len(evaluation.chosen):,} of {len(evaluation.prompts):,} cases. These counts are "
        "unweighted and estimate nothing. For a score, run again without --limit and --probe.\n"
    )
    print_table(
        ["Cases", "Asked", "Flagged", "Right typology", "No answer"],
        (["-" if value is None else value for value in group.values()] for group in result["trial"]),
    )


def _about(evaluation: Evaluation) -> dict[str, Any]:
    return {
        "dataset": evaluation.release.dataset,
        "version": evaluation.release.version,
        "name": evaluation.store.folder.name,
        "predictor": evaluation.store.label,
        "folder": str(evaluation.store.folder),
    }


def _spending(evaluation: Evaluation) -> dict[str, Any]:
    return {
        "files": list(map(str, evaluation.files)),
        "asked": len(evaluation.asked),
        "reused": len(evaluation.chosen) * evaluation.runs - len(evaluation.asked),
        "input_tokens": sum(record.input_tokens or 0 for record in evaluation.asked),
        "output_tokens": sum(record.output_tokens or 0 for record in evaluation.asked),
    }


def _warn_of_non_answers(evaluation: Evaluation) -> None:
    replies = [reply for run in evaluation.run_numbers for reply in evaluation.replies(run).values()]
    typologies = evaluation.release.manifest.typologies
    if failed := [reply.text for reply in replies if reply.ending == "failed"]:
        warn(
            f"Requests that failed: {len(failed):,}. The same command asks them again. One said: {failed[0]}"
        )
    if refused := sum(reply.ending == "too_long" for reply in replies):
        warn(
            f"Prompts too long for the model: {refused:,}. Give the server a longer context and add "
            "--retry-overruns, or build with a smaller contexts.token_budget."
        )
    if cut := sum(reply.ending == "cut_short" and bool(reply.read(typologies).status) for reply in replies):
        warn(f"Answers that ran out of tokens before a conclusion: {cut:,}. See --max-tokens.")


def _trial(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Counts over all runs: illicit cases by typology, then the benign ones."""
    answers = predictions_table(row for run in evaluation.run_numbers for row in evaluation.rows(run))
    cases = evaluation.release.cases[["case_id", "label", "typology"]]
    answers = answers[answers["case_id"].isin(evaluation.chosen)].merge(
        cases, on="case_id", suffixes=("_named", "")
    )
    groups = answers.groupby([answers["label"].eq(0), "typology"], dropna=False)
    return [
        {
            "group": "benign" if benign else "illicit" if pd.isna(typology) else f"illicit, {typology}",
            "asked": len(group),
            "flagged": int(group["prediction"].sum()),
            "right_typology": None if pd.isna(typology) else int(group["typology_named"].eq(typology).sum()),
            "non_answers": int(group["prediction"].isna().sum()),
        }
        for (benign, typology), group in groups
    ]
