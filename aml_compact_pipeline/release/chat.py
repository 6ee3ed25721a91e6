"""Conversations for fine-tuning: each case's prompt, and a right answer generated from its labels."""

import json
from typing import Any, TypedDict

import pandas as pd

from aml_compact_pipeline.contexts import money
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.prompts import written
from aml_compact_pipeline.release.read import Release

_MOST_CITED = 3


class Message(TypedDict):
    role: str
    content: str


def conversations(release: Release, prompts: pd.DataFrame, variant: str) -> list[list[Message]]:
    """A user's and an assistant's message for each row of `prompts`, answered as `variant` asks."""
    if release.split_name == "test":
        raise UserError(
            "A chat export holds the right answers, and a model trained on the test cases cannot be scored. "
            "Add --split train, or --split validation."
        )
    cases, transfers = release.cases.set_index("case_id"), release.transfers
    lines = transfers.groupby("case_id").indices
    made = []
    for case_id, prompt in zip(prompts["case_id"], prompts["prompt"], strict=True):
        illicit, typology = cases.at[case_id, "label"] == 1, cases.at[case_id, "typology"]
        answer = {
            "conclusion": "Suspicious" if illicit else "Not Suspicious",
            "explanation": _explanation(transfers.iloc[lines.get(case_id, [])].to_dict("records"), illicit),
            "pattern": typology if illicit and pd.notna(typology) else "none",
        }
        reply = _as_asked(answer, variant.lower().replace("_", "-"))
        made.append([Message(role="user", content=prompt), Message(role="assistant", content=reply)])
    return made


def _as_asked(answer: dict[str, str], variant: str) -> str:
    if variant == "json":
        return json.dumps(answer, ensure_ascii=False)
    worded = answer | {"pattern": written(answer["pattern"])}
    lines = [f"{key.capitalize()}: {text}" for key, text in worded.items()]
    return "\n".join(reversed(lines) if variant == "typology-first" else lines)


def _explanation(shown: list[dict[str, Any]], illicit: bool) -> str:
    """It cites the target, and the transfers of its true attempt that lie nearest in time. All are shown."""
    target = next((each for each in shown if each["is_target"]), None)
    if target is None:
        return f"Its activity in the period was {'' if illicit else 'not '}found to be laundering."
    others = sorted((each for each in shown if each is not target), key=lambda each: abs(each["seconds"]))
    if pd.isna(target["amount"]):
        opening = f"The target is {target['source']}."
    else:
        amount = money(target["amount"], target["currency"] if pd.notna(target["currency"]) else "")
        opening = f"{target['source']} sent {amount} to {target['target']}."
    if not illicit:
        repeated = any(_link(each) == _link(target) and each["seconds"] < 0 for each in others)
        reason = "These accounts have dealt before" if repeated else "Nothing shown ties it to a scheme"
        return f"{opening} {reason}."
    cited = list(dict.fromkeys(_link(each) for each in others if each["in_attempt"]))[:_MOST_CITED]
    if not cited:
        return f"{opening} No other part of its scheme is shown."
    return f"{opening} It belongs with {' and '.join(cited)}."


def _link(transfer: dict[str, Any]) -> str:
    return f"{transfer['source']} -> {transfer['target']}"
