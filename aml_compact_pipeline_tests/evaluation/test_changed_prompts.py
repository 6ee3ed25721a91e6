"""Answers that a rebuild has outdated are never bought again in silence."""

import shlex
import shutil

import pyarrow as pa
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline_tests.evaluation.small_release import small_release
from aml_compact_pipeline_tests.evaluation.test_server import ask
from aml_compact_pipeline_tests.small import write_release


def rebuilt(home, **contexts):
    """The same twelve cases, with prompts that differ as the settings do."""
    base = small_release(home)
    prompts = base.cases["prompt"] + f"\n{contexts}"
    tables = {name: base.table(name) for name in ("demonstrations", "transfers", "baselines")}
    tables["test"] = pa.Table.from_pandas(
        base.cases.assign(prompt=prompts, prompt_hash=prompts.map(prompt_hash)), base.table("test").schema
    )
    manifest = base.manifest.model_copy(update={"settings": {"contexts": contexts}})
    return write_release(home, manifest, tables, "Made for a test.")


def test_another_default_format_is_refused_until_the_user_agrees(home, serve, cli):
    server = serve()
    name = ask(rebuilt(home, format="valued"), server).name
    latest = rebuilt(home, format="focused")
    with pytest.raises(UserError, match="answered 12 of these cases") as refusal:
        ask(latest, server)
    assert server.asked.total() == 12
    score, build, _ = (line.partition("aml-compact ")[2] for line in str(refusal.value).splitlines()[1:])
    assert cli(*shlex.split(score))[0] == 0 and name in score
    assert build == "build small --set contexts.format=valued"
    assert ask(latest, server, dry_run=True).dry_run.requests == 12

    assert "prompts have changed" in ask(latest, server, retry="changed", limit=5).run_warnings[0]
    assert not ask(latest, server).run_warnings and server.asked.total() == 24
    assert ask(rebuilt(home, format="valued"), server).spending.reused == 12


@pytest.mark.parametrize(
    ("then", "now"),
    [({"format": "focused", "token_budget": 500}, "focused"), ({"format": "focused"}, "compact")],
)
def test_a_change_that_the_user_made_is_announced(home, serve, then, now):
    server = serve()
    earlier = rebuilt(home, **then)
    ask(earlier, server)
    (warning,) = ask(rebuilt(home, format=now), server).run_warnings
    assert warning.startswith(f"12 of these cases have answers in small@{earlier.version}")


def test_answers_whose_release_is_gone_are_announced_too(home, serve):
    server, earlier = serve(), rebuilt(home, format="valued")
    ask(earlier, server)
    shutil.rmtree(earlier.folder)
    assert "prompts have changed" in ask(rebuilt(home, format="focused"), server).run_warnings[0]
