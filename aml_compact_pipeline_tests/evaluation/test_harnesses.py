import json
import math
import subprocess
import sys

import inspect_ai
import pytest

from aml_compact_pipeline_tests.evaluation.small_release import f1_by_hand
from aml_compact_pipeline_tests.evaluation.stand_in import LLAMA_TOO_LONG, MODEL, by_checksum, flags


def sampled_flag(release):
    return next(filter(flags, release.cases.query("ht_weight > 1")["prompt"]))


@pytest.fixture
def scored(cli):
    def figures(path):
        code, out, err = cli("score", "small", path, "--json")
        assert code == 0, err
        ends = {"": "value", "_low": "low", "_high": "high"}
        score = json.loads(out)
        named = {name + end: score[name][ends[end]] for name in ("f1", "precision", "recall") for end in ends}
        return {
            name: pytest.approx(math.nan, nan_ok=True) if each is None else each
            for name, each in named.items()
        }

    return figures


@pytest.fixture
def inspect_eval(small, monkeypatch):
    monkeypatch.setenv("LOCAL_API_KEY", "made-up")

    def run(server, **options):
        [log] = inspect_ai.eval(
            "aml_compact_pipeline/cases", model=MODEL, model_base_url=server.url,
            task_args={"release": "small"}, display="none", ctl_server=False, max_retries=0, **options,
        )  # fmt: skip
        return log, {name: metric.value for name, metric in log.results.scores[0].metrics.items()}

    return run


def test_inspect_agrees_with_score_and_counts_failed_samples(small, serve, inspect_eval, scored):
    cleared = next(prompt for prompt in small.cases["prompt"] if not flags(prompt))
    faults = {sampled_flag(small): (400, {"message": "Bad request"}), cleared: LLAMA_TOO_LONG}
    log, metrics = inspect_eval(serve(lambda prompt, n: faults.get(prompt) or by_checksum(prompt, n)))
    assert metrics == scored(log.location) | {"cases_missing": 0, "non_answers": 2}
    assert metrics["f1"] == f1_by_hand(small, lambda prompt: flags(prompt) and prompt not in faults)


def test_epochs_are_runs(small, serve, inspect_eval, scored):
    server = serve(lambda prompt, attempt: "Suspicious" if attempt == 1 else "Not Suspicious")
    log, metrics = inspect_eval(server, epochs=2)
    assert metrics["recall"] == 0.5 and metrics == metrics | scored(log.location)


def test_inspect_gives_no_estimate_for_part_of_the_cases(serve, inspect_eval, cli):
    log, metrics = inspect_eval(serve(), limit=3)
    assert math.isnan(metrics["f1"]) and metrics["cases_missing"] == 9
    assert "9 missing" in cli("score", "small", log.location)[2]


def test_lm_eval_agrees_with_score(small, serve, cli, scored, tmp_path):
    task = json.loads(cli("export", "small", "--out", "exported", "--json")[1])["task"]
    (tmp_path / "exported").rename(tmp_path / "moved")
    mute = sampled_flag(small)
    server = serve(lambda prompt, attempt: "Hello" if prompt == mute else by_checksum(prompt, attempt))
    # The harness's own thousands of tasks take many seconds to index, and play no part here.
    script = f"""
from lm_eval import simple_evaluate
from lm_eval.loggers import EvaluationTracker
from lm_eval.tasks import TaskManager

tracker = EvaluationTracker(output_path="results")
results = simple_evaluate(
    "local-chat-completions", "model=stand-in,base_url={server.url}/chat/completions", ["{task}"],
    task_manager=TaskManager(include_path="moved", include_defaults=False),
    apply_chat_template=True, evaluation_tracker=tracker, torch_random_seed=None,
)
samples = results.pop("samples")
tracker.save_results_aggregated(results, samples)
tracker.save_results_samples("{task}", samples["{task}"])
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    [results], [samples] = tmp_path.glob("results/*/results_*"), tmp_path.glob("results/*/samples_*")
    metrics = json.loads(results.read_text())["results"][task]
    assert {name: metrics[f"{name},none"] for name in scored(samples)} == scored(samples)
    assert metrics["f1,none"] == f1_by_hand(small, lambda prompt: flags(prompt) and prompt != mute)
    assert metrics["non_answers,none"] == 1
    assert set(server.asked) == set(small.cases["prompt"])


def test_lm_eval_gives_no_estimate_for_part_of_the_cases(small, cli, tmp_path):
    from aml_compact_pipeline.evaluation.harness_task import hooks

    cli("export", "small", "--out", "task")
    functions = hooks(tmp_path / "task")
    cases = small.cases.to_dict("records")
    rows = [functions["process_results"](case | {"typologies": []}, ["Suspicious"])["f1"] for case in cases]
    assert functions["recall"](rows) == 1 and math.isnan(functions["recall"](rows[1:]))


def test_export_overwrites_only_its_own_folder(small, cli, tmp_path):
    assert [cli("export", "small", "--out", "task")[0] for _ in range(2)] == [0, 0]
    (tmp_path / "task" / "task.yaml").write_text("task: mine")
    assert "other files" in cli("export", "small", "--out", "task")[2]
    assert (tmp_path / "task" / "task.yaml").read_text() == "task: mine"


@pytest.mark.parametrize(("name", "text"), [("x.eval", "not a log"), ("x.jsonl", '{"doc_id": 0, "doc": {}}')])
def test_other_logs_are_refused(small, cli, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    code, _, err = cli("score", "small", name)
    assert code == 1 and name in err
