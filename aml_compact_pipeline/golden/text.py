"""A case as a model reads it."""

from aml_compact_pipeline.contexts import TARGET_MARK, transfer_line
from aml_compact_pipeline.golden.case import SUBJECT, Account, Facts

CURRENCY = "USD"


def alias(account: int) -> str:
    return f"A{account + 1}"


def graph_text(facts: Facts) -> str:
    accounts = [_account_line(number, account) for number, account in enumerate(facts.accounts)]
    transfers = [
        transfer_line(3600 * t.hour, alias(t.source), alias(t.target), t.cents / 100, "", t.payment_format)
        for t in facts.transfers
    ]
    return "\n".join(
        [
            "Accounts (holder, days open at the start):",
            *accounts,
            f"Transfers (time from the start, sender>receiver, amount in {CURRENCY}, format):",
            *transfers,
        ]
    )


def _account_line(number: int, account: Account) -> str:
    words = [alias(number), account.holder, account.age, TARGET_MARK if number == SUBJECT else None]
    return " ".join(str(word) for word in words if word is not None)
