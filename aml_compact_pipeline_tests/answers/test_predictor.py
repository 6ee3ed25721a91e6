import inspect_ai
import pytest
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, scorer
from inspect_ai.solver import solver, system_message, use_tools
from inspect_ai.tool import think

from aml_compact_pipeline.answers.harness_logs import SCORER, harness_runs
from aml_compact_pipeline.answers.predictor import Predictor


def test_a_predictor_without_a_setup_keeps_the_name_and_the_file_that_it_always_had():
    plain = Predictor(model="lab/m", variant="zero-shot", decoding={"seed": 1})
    assert plain.model_dump() == {"model": "lab/m", "variant": "zero-shot", "decoding": {"seed": 1}}
    assert (plain.default_name(), str(plain)) == ("m-f009ae", "lab/m zero-shot seed=1")
    stated = plain.model_copy(update={"setup": {"confidence": "stated"}})
    assert stated.default_name() != plain.default_name() and str(stated) != str(plain)
    assert Predictor.model_validate_json(stated.model_dump_json()) == stated != plain


@solver
def ask_once():
    async def solve(state, generate):
        return state

    return solve


@scorer(metrics=[], name=SCORER)
def fixed():
    async def score(state, target):
        return Score(value=1, metadata={"case_id": state.sample_id, "prediction": 1, "answer": "Suspicious"})

    return score


@pytest.fixture
def log_of(tmp_path):
    def run(**options):
        samples = [Sample(id="c1", input="?", metadata={"prompt_hash": "0"})]
        task = Task(samples, solver=ask_once(), scorer=fixed(), metadata={"variant": "zero-shot"})
        [log] = inspect_ai.eval(
            task, "mockllm/model", log_dir=str(tmp_path), display="none", ctl_server=False, **options
        )
        return tmp_path / log.location.rpartition("/")[2]

    return run


def test_inspect_logs_are_one_predictor_only_if_all_that_shaped_their_answers_agrees(log_of):
    def predictor(**options):
        return harness_runs(log_of(**options))[0]["predictor"].item()

    assert predictor(max_connections=3, timeout=99) == "mockllm/model zero-shot"
    others = [
        predictor(system_message="Be wary."),
        predictor(system_message="Be calm."),
        predictor(top_k=3),
        predictor(token_limit=500),
        predictor(model_args={"revision": "a"}),
        predictor(model_args={"revision": "b"}),
        predictor(solver=[system_message("Be wary."), ask_once()]),
        predictor(solver=[system_message("Be calm."), ask_once()]),
        predictor(solver=[use_tools(think()), ask_once()]),
    ]
    assert len({"mockllm/model zero-shot", *others}) == 10
    assert predictor(solver=[use_tools(think()), ask_once()]) == others[-1]


def test_a_log_can_be_read_without_its_texts(log_of):
    path = log_of()
    assert "answer" in harness_runs(path)[0] and "answer" not in harness_runs(path, texts=False)[0]
