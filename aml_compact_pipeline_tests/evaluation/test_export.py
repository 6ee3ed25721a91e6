import json

from aml_compact_pipeline.contexts.tokens import estimate_tokens


def test_the_max_length_that_is_printed_keeps_every_prompt_whole(small, cli):
    command = ("export", "small", "--out", "task", "--max-tokens", 3000)
    length = json.loads(cli(*command, "--json")[1])["max_length"]
    # The harness keeps the last max_length - 1 - max_gen_toks tokens of a prompt.
    assert 1 < (length - 1 - 3000) / small.cases["prompt"].map(estimate_tokens).max() < 3
    assert f"max_length={length}" in cli(*command)[1]
