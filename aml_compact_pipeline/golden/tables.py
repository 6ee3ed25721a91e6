"""The tables of a golden release."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.contexts.signs import signs
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.core.schemas import DEMONSTRATIONS, TRANSFERS
from aml_compact_pipeline.golden.case import CASH, SUBJECT, TYPOLOGIES, Facts, GoldenCase
from aml_compact_pipeline.golden.rules import NETWORK_RULE, RULES, RULES_VERSION, Verdict
from aml_compact_pipeline.golden.text import CURRENCY, alias, graph_text
from aml_compact_pipeline.prompts import zero_shot_prompt
from aml_compact_pipeline.release import Baseline, audit_shortcuts

STRATA = ("benign", "illicit")  # by label


def cases_frame(cases: Sequence[GoldenCase], graded: pd.DataFrame) -> pd.DataFrame:
    texts = [graph_text(case.facts) for case in cases]
    prompts = [zero_shot_prompt(text, "account", TYPOLOGIES) for text in texts]
    return graded.assign(
        row=None,
        typology=graded["category"].where(graded["label"] == 1),
        score=None,
        stratum=[STRATA[case.label] for case in cases],
        stratum_population=graded.groupby("label")["label"].transform("size"),
        ht_weight=1.0,
        # There is no source file, so a transfer's row is its place in its case.
        context_rows=[list(range(len(case.facts.transfers))) for case in cases],
        graph_text=texts,
        prompt=prompts,
        prompt_hash=list(map(prompt_hash, prompts)),
    )


def transfers_table(cases: Sequence[GoldenCase]) -> pa.Table:
    rows = [
        {
            "case_id": case.case_id,
            "row": place,
            "source": alias(transfer.source),
            "target": alias(transfer.target),
            "seconds": 3600 * transfer.hour,
            "amount": transfer.cents / 100,
            "currency": CURRENCY,
            "amount_received": transfer.cents / 100,
            "receiving_currency": CURRENCY,
            "payment_format": transfer.payment_format,
            "is_target": False,
        }
        for case in cases
        for place, transfer in enumerate(case.facts.transfers)
    ]
    return pa.Table.from_pylist(rows, TRANSFERS)


def demonstrations_table(cases: Sequence[GoldenCase]) -> pa.Table:
    rows = [
        {"label": c.label, "typology": c.category if c.label else None, "graph_text": graph_text(c.facts)}
        for c in cases
    ]
    return pa.Table.from_pylist(rows, DEMONSTRATIONS)


def features_table(cases: Sequence[GoldenCase]) -> pa.Table:
    rows = [{"case_id": case.case_id, **_features(case.facts)} for case in cases]
    schema = pa.schema([(name, pa.string() if name == "case_id" else pa.float32()) for name in rows[0]])
    return pa.Table.from_pylist(rows, schema)


def evidence_table(cases: Sequence[GoldenCase], verdicts: Sequence[Verdict]) -> pa.Table:
    rows = [
        {"case_id": case.case_id, "rule": rule, "rows": places}
        for case, verdict in zip(cases, verdicts, strict=True)
        for rule, places in verdict.fired.items()
    ]
    return pa.Table.from_pylist(rows)


def baselines_table(
    cases: Sequence[GoldenCase], verdicts: Sequence[Verdict], validation: Sequence[GoldenCase]
) -> tuple[pa.Table, list[Baseline]]:
    """The rules whole and with each one switched off, then the shortcuts, fitted on `validation`."""
    configurations: dict[str, list[str]] = {"rules": [], "single_account_rules": [NETWORK_RULE]}
    configurations |= {
        f"rules_without_{rule.lower().replace('-', '_')}": [rule] for rule in RULES if rule != NETWORK_RULE
    }
    answers, baselines = {}, []
    for name, off in configurations.items():
        answers[name] = np.array([verdict.without(off).prediction for verdict in verdicts], np.int8)
        description = f"The rule baseline {RULES_VERSION}" + "".join(f", with {rule} off" for rule in off)
        baselines.append(Baseline(name=name, kind="rule", description=description))
    labelled = signs(*_shown(validation)).assign(label=[case.label for case in validation], ht_weight=1.0)
    texts, transfers = _shown(cases)
    guesses, shortcuts = audit_shortcuts(texts, pa.Table.from_pandas(transfers), labelled)
    answers |= {shortcut.name: guesses[shortcut.name].to_numpy() for shortcut in shortcuts}
    return pa.table({"case_id": [case.case_id for case in cases], **answers}), baselines + shortcuts


def _shown(cases: Sequence[GoldenCase]) -> tuple[pd.DataFrame, pd.DataFrame]:
    texts = pd.DataFrame({"case_id": case.case_id, "graph_text": graph_text(case.facts)} for case in cases)
    return texts, transfers_table(cases).to_pandas()


def _features(facts: Facts) -> dict[str, float | None]:
    credits = [t for t in facts.transfers if t.target == SUBJECT]
    debits = [t for t in facts.transfers if t.source == SUBJECT]
    return {
        "account_age_days": facts.accounts[SUBJECT].age,
        "credits": len(credits),
        "debits": len(debits),
        "senders": len({t.source for t in credits}),
        "receivers": len({t.target for t in debits}),
        "amount_in": sum(t.cents for t in credits) / 100,
        "amount_out": sum(t.cents for t in debits) / 100,
        "cash_in": sum(t.cents for t in credits if t.payment_format == CASH) / 100,
        "largest_amount": max(t.cents for t in (*credits, *debits)) / 100,
    }
