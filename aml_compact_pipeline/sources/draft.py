"""A first mapping for a file, guessed from its column names, for the user to edit."""

import re

import tomli_w

from aml_compact_pipeline.core.sheets.cells import BLANK_OR_BENIGN, FLAGS, label_words, plain_word
from aml_compact_pipeline.core.sheets.header import snake_case
from aml_compact_pipeline.core.sheets.sheet import Sheet
from aml_compact_pipeline.sources.mapping import Columns
from aml_compact_pipeline.sources.settings import SourceSettings

_FROM = r"(from|sender|send|source|src|orig|origin|originator|payer|debtor|debit|remitter|ordering)"
_TO = r"(to|receiver|recipient|target|dst|dest|destination|bene|beneficiary|payee|creditor|credit)"
_BANK, _AMOUNT, _CURRENCY = r"(bank|bic|institution)", r"(amount|amt|value|sum)", r"(currency|ccy|cur)"
_NOT_AN_ID = r"(?!.*\b(name|country|location|city|address|type|balance|bank|bic|amount|currency)\b)"
# Prompts show the format, so a column such as "Alert Type" must never be guessed for it.
_NOT_A_FINDING = r"(?!.*(alert|case|fraud|launder|sar\b|suspic|illicit|risk|rule|review|label|outcome))"

# The most particular roles choose first. Each word of a pattern must be a word of the name.
_GUESSES = {
    "time_zone": [r"(tz|zone|timezone)"],
    "time": [r"(timestamp|datetime|time|ts|at)", r"(date|day|booked|posted)"],
    "date": [r"date"],
    "sender_bank": [f"{_FROM} {_BANK}"],
    "receiver_bank": [f"{_TO} {_BANK}"],
    "receiving_currency": [f"(received|receiving) {_CURRENCY}"],
    "currency": [_CURRENCY],
    "amount_received": [f"received {_AMOUNT}"],
    "amount": [r"(amount|amt)", _AMOUNT],
    "sender": [f"{_FROM} {_NOT_AN_ID}"],
    "receiver": [f"{_TO} {_NOT_AN_ID}"],
    "typology": [r"(typology|pattern|scenario)", r"(laundering|fraud|sar) type"],
    "label": [r"(label|laundering|sar|fraud|illicit|suspicious)", r"(outcome|disposition|verdict|class)"],
    "payment_format": [f"(format|channel|method|rail|type) {_NOT_A_FINDING}"],
    "score": [r"(score|probability)"],
    "alert": [r"(alert|alerted|flagged)"],
}
_HELP = {
    "time": "when it was paid",
    "sender": "the paying account",
    "receiver": "the account paid",
    "amount": "the amount paid",
    "label": "illicit or benign; blank is context",
    "date": "only where `time` holds the time of day alone",
    "time_zone": "each row's zone, where `time` gives none",
    "sender_bank": "with receiver_bank, where numbers repeat between banks",
    "currency": "of the amount paid",
    "payment_format": "a category, shown in prompts",
    "typology": "the kind of laundering, in your own names",
    "attempt": "an id shared by the transfers of one scheme",
    "score": "your model's score, used in place of the boosters",
    "alert": "whether today's system alerted; it is scored as a baseline",
}
# Each of these changes the result without a fault to show for a wrong guess, so the user switches it on.
_OFFERED = {"date", "time_zone", "sender_bank", "receiver_bank", "score"}


def guess_columns(names: list[str]) -> dict[str, str]:
    words = {name: snake_case(name).replace("_", " ") for name in names if name}
    guessed: dict[str, str] = {}
    for role, patterns in _GUESSES.items():
        for pattern in patterns:
            parts = pattern.split()
            needs = "".join(part if part.startswith("(?!") else rf"(?=.*\b{part}\b)" for part in parts)
            if name := next((name for name in words if re.match(needs, words[name])), None):
                guessed[role] = name
                del words[name]
                break
    return guessed


def _quoted(text: str) -> str:
    return tomli_w.dumps({"x": text}).removeprefix("x = ").rstrip("\n")


def draft_mapping(sheet: Sheet[SourceSettings], known: dict[str, str] | None = None) -> str:
    """`known` is each role's column, where the header is that of a built-in layout."""
    guessed = known or guess_columns(sheet.names)
    lines = [
        f"# The file's columns: {', '.join(_quoted(name) for name in sheet.names if name)}",
        "# The names below are guesses. Check each, and fill in any that is empty.",
        "",
        "[columns]",
    ]
    for role, field in Columns.model_fields.items():
        active = field.is_required() or (role in guessed and (known or role not in _OFFERED))
        line = f"{'' if active else '# '}{role} = {_quoted(guessed.get(role, ''))}"
        lines.append(f"{line:<40}  # {_HELP[role]}" if role in _HELP else line)
    own_words: list[str] = []
    # With every column, since in that one alone a label spelt like its name would pass for a header.
    if "label" in guessed and (first := next(sheet.batches(range(len(sheet.names))), None)):
        words = label_words(first[sheet.names.index(guessed["label"])])
        own_words = [word for word in words if plain_word(word) not in FLAGS]
        own_words += [word for word in words if own_words and plain_word(word) in BLANK_OR_BENIGN]
    lines += ["", "[labels]"]
    if own_words:
        lines.append(f"# Put each of these in a list: {', '.join(map(_quoted, own_words))}")
    else:
        lines.append("# 1 and 0, true and false, yes and no need no list.")
    lines += ["illicit = []", "benign = []", "unknown = []", "", "[source]"]
    # Settings that were needed to open the file will be needed to build from it.
    lines += tomli_w.dumps(sheet.settings.model_dump(exclude_defaults=True)).splitlines()
    if sheet.settings.time_zone is None:
        lines.append(f"""{'# time_zone = "Europe/London"':<40}  # of times that give none; otherwise UTC""")
    return "\n".join(lines) + "\n"
