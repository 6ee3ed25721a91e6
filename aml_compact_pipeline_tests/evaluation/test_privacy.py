"""No request here can leave the machine: the "remote" model is a provider inside this process."""

import inspect_ai
import pytest
from inspect_ai.model import ModelAPI, ModelOutput, ModelUsage, modelapi

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.models import ask
from aml_compact_pipeline.evaluation.privacy import on_loopback
from aml_compact_pipeline_tests.evaluation.small_release import small_release
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL, OPENAI_TOO_LONG

ALLOW = ("--set", "privacy.allow_remote_models=true")


RECEIVED = []


@modelapi(name="hosted")
class Hosted(ModelAPI):
    """It has no address, and so is not known to be local."""

    async def generate(self, input, tools, tool_choice, config):
        RECEIVED.append(input[-1].text)
        output = ModelOutput.from_content(self.model_name, "Conclusion: Suspicious")
        return output.model_copy(update={"usage": ModelUsage()})


@pytest.fixture
def received():
    RECEIVED.clear()
    return RECEIVED


@pytest.fixture
def private(home):
    return small_release(home, private=True)


@pytest.mark.parametrize(
    ("url", "local"),
    [
        ("http://127.0.0.1:8000/v1", True),
        ("http://127.8.9.1/v1", True),
        ("http://LOCALHOST:8000", True),
        ("http://[::1]:8000/v1", True),
        ("https://models.invalid/v1", False),
        ("http://192.0.2.1/v1", False),
        ("http://localhost.invalid/v1", False),
        ("http://127.0.0.1@models.invalid/v1", False),
        ("", False),
    ],
)
def test_what_counts_as_loopback(url, local):
    assert on_loopback(url) is local


def test_eval_needs_the_setting(private, home, received, cli, serve):
    command = ("eval", "small", "--limit", 1, "--model")
    code, _, err = cli(*command, "hosted/model")
    assert code == 1 and " ".join(ALLOW) in err and not received
    assert cli(*command, MODEL, "--base-url", serve().url)[0] == 0
    assert cli(*command, "hosted/model", *ALLOW)[0] == 0 and len(received) == 1

    home.raw.mkdir()
    (home.raw / "small_Settings.toml").write_text("[privacy]\nallow_remote_models = true\n")
    assert cli(*command, "hosted/model", "--name", "again")[0] == 0 and len(received) == 2


def test_public_cases_need_no_setting(small, received, cli):
    assert cli("eval", "small", "--limit", 1, "--model", "hosted/model")[0] == 0 and len(received) == 1


@pytest.mark.parametrize(("allow", "sent"), [(False, 0), ("no", 0), (True, 1)])
def test_the_inspect_task_needs_the_setting(private, received, allow, sent):
    [log] = inspect_ai.eval(
        "aml_compact_pipeline/cases", model="hosted/model", limit=1, display="none", ctl_server=False,
        task_args={"release": "small", "allow_remote_models": allow},
    )  # fmt: skip
    assert len(received) == sent
    assert log.status == "success" if sent else "private ledger" in log.error.message


def test_export_needs_the_setting(private, cli, tmp_path):
    assert cli("export", "small", "--out", "task")[0] == 1 and not (tmp_path / "task").exists()
    assert cli("export", "small", "--out", "task", *ALLOW)[0] == 0


def test_ask_needs_the_setting(received):
    with pytest.raises(UserError, match="private ledger"):
        ask("hosted/model", ["a"], private=True)
    assert not received
    assert ask("hosted/model", ["a"], private=True, allow_remote=True) == ["Conclusion: Suspicious"]


def test_ask_keeps_order_and_the_answers_beside_a_failure(serve):
    server = serve(lambda prompt, attempt: OPENAI_TOO_LONG if prompt == "b" else prompt.upper())
    assert ask(MODEL, ["a", "b", "c"], base_url=server.url, private=True) == ["A", "", "C"]
    server.behaviour = lambda prompt, attempt: (404, {"message": "No such model"})
    with pytest.raises(UserError, match="No such model"):
        ask(MODEL, ["d", "e"], base_url=server.url)
    assert "e" not in server.asked
