"""The probability that a case is illicit, from the log-probabilities of the token that opens the verdict."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from aml_compact_pipeline.answers import parse_answer, verdict_offset

if TYPE_CHECKING:
    from inspect_ai.model import ModelOutput

# The most that OpenAI and vLLM give.
LOGPROBS: dict[str, Any] = {"logprobs": True, "top_logprobs": 20}
# What rounding may add to a sum of chances.
_SLACK = 0.02


def probability_of(output: "ModelOutput") -> float | None:
    """The share of "Suspicious" in the chance of the two verdicts, each summed over its spellings."""
    tokens = logprobs.content if (logprobs := output.choices[0].logprobs) else []
    offset = verdict_offset("".join(token.token for token in tokens))
    if offset is None:
        return None
    chosen = tokens[bisect_right(list(accumulate(len(token.token) for token in tokens)), offset)]
    answer = parse_answer(output.completion, (), cut_short=output.stop_reason == "max_tokens")
    # A draft that was cut short, or taken back, gives no verdict and so no probability.
    if (said := _verdict(chosen.token)) is None or said != answer.prediction:
        return None
    listed = {each.token: each.logprob for each in chosen.top_logprobs or []} | {chosen.token: chosen.logprob}
    # Servers that do not compute them send 0 with nothing beside it, or logits.
    if (len(listed) == 1 and chosen.logprob >= 0) or np.logaddexp.reduce(list(listed.values())) > _SLACK:
        return None
    if max(listed.values()) > 1e-5 or max(token.logprob for token in tokens) > 1e-5:
        return None
    own, other = (
        [logprob for token, logprob in listed.items() if _verdict(token) is side] for side in (said, not said)
    )
    if not other:
        # It has at most the least listed chance, and at most what the listed tokens leave.
        left = np.log(max(1 - np.exp(list(listed.values())).sum(), 1e-300))
        other = [min(left, *listed.values())]
    lead = np.logaddexp.reduce(own) - np.logaddexp.reduce(other)
    return float(expit(lead if said else -lead)) if np.isfinite(lead) else None


def _verdict(token: str) -> bool | None:
    """Whether a token opens "Suspicious" or "Not Suspicious"; None for any other."""
    letters = re.sub("[^a-z]", "", token.lower())
    if letters and "suspicious".startswith(letters):
        return True
    return False if letters in ("n", "no", "not", "non") else None
