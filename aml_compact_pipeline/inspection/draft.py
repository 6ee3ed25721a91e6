"""A first mapping for a file, for the user to edit."""

from dataclasses import replace

import tomli_w

from aml_compact_pipeline.core.sheets.cells import BLANK_OR_BENIGN, FLAGS, label_words, plain_word
from aml_compact_pipeline.core.sheets.sheet import Sheet
from aml_compact_pipeline.inspection.guess import guess_columns
from aml_compact_pipeline.sources import (
    BOOKED,
    NOT_BOOKED,
    Columns,
    ColumnSample,
    SourceSettings,
    sample_columns,
    says_status,
)

_HELP = {
    "time": "when it was paid",
    "sender": "the paying account",
    "receiver": "the account paid",
    "amount": "the amount paid",
    "label": "illicit or benign; blank is context; with none, delete this line",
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
_OFFERED = {"time_zone", "sender_bank", "receiver_bank", "attempt", "score"}


def quoted(text: str) -> str:
    return tomli_w.dumps({"x": text}).removeprefix("x = ").rstrip("\n")


def listed(names: list[str]) -> str:
    return ", ".join(map(quoted, names))


def draft_mapping(sheet: Sheet[SourceSettings], known: dict[str, str] | None = None) -> str:
    """`known` is each role's column, where the header is that of a built-in layout."""
    columns = sample_columns(replace(sheet, private=True))
    fitting = (
        {} if known else {role: [c.name for c in found] for role, found in guess_columns(columns).items()}
    )
    guessed = known or {role: names[0] for role, names in fitting.items() if len(names) == 1}
    lines = [
        f"# The file's columns: {listed([name for name in sheet.names if name])}",
        "# The names below are guesses. Check each, and fill in any that is empty.",
        "",
        "[columns]",
    ]
    for role, field in Columns.model_fields.items():
        if field.exclude:
            continue
        active = (
            field.is_required() or role == "label" or (role in guessed and (known or role not in _OFFERED))
        )
        line = f"{'' if active else '# '}{role} = {quoted(guessed.get(role, ''))}"
        rivals = f"one of {listed(fitting[role])}" if len(fitting.get(role, ())) > 1 else None
        comment = ": ".join(filter(None, [_HELP.get(role), rivals]))
        lines.append(f"{line:<40}  # {comment}" if comment else line)
    time, label = (
        next((c for c in columns if c.name == guessed.get(role)), None) for role in ("time", "label")
    )
    lines += keep_line([c for c in columns if c.name not in guessed.values()])
    lines += labels_and_source(label, sheet.settings)
    if time and sheet.settings.time_unit == "auto" and time.is_like(r"\d{1,7}"):
        lines.append(f"""{'# time_unit = "hours"':<40}  # what the time counts: hours, days, seconds, ...""")
    if sheet.settings.time_zone is None:
        lines.append(f"""{'# time_zone = "Europe/London"':<40}  # of times that give none; otherwise UTC""")
    return "\n".join(lines) + "\n"


def keep_line(columns: list[ColumnSample]) -> list[str]:
    """For the columns of statuses. A list is left empty unless every value is a known word."""
    keep, others = [], list[str]()
    for column in filter(says_status, columns):
        values = sorted(column.filled.text.unique().to_pylist())
        booked = [value for value in values if BOOKED.fullmatch(plain_word(value))]
        unbooked = [value for value in values if NOT_BOOKED.fullmatch(plain_word(value))]
        known = len(booked) + len(unbooked) == len(values)
        if len(values) > 1 or known:
            keep.append(f"{quoted(column.name)} = [{listed(booked * known)}]")
            others += unbooked if known else label_words(column.cells)
    seen = f"; the file also has {listed(others)}" * bool(others)
    return [f"keep = {{ {', '.join(keep)} }}  # the values of payments that were made{seen}"] if keep else []


def labels_and_source(label: ColumnSample | None, settings: SourceSettings) -> list[str]:
    """The last two tables of any draft. A build needs the settings that it took to open the file."""
    labels = [*_label_hints(label), "illicit = []", "benign = []", "unknown = []"]
    source = tomli_w.dumps(settings.model_dump(exclude_defaults=True)).splitlines()
    return ["", "[labels]", *labels, "", "[source]", *source]


def _label_hints(label: ColumnSample | None) -> list[str]:
    if label is None or label.is_flag:
        return ["# 1 and 0, true and false, yes and no need no list."]
    shown = label_words(label.cells)
    words = [word for word in shown if plain_word(word) not in FLAGS]
    words += [word for word in shown if plain_word(word) in BLANK_OR_BENIGN]
    hints = [f"# Put each of these in a list: {listed(words)}"] if words else []
    values = label.filled.text.unique().to_pylist()
    if hidden := sum(value not in shown and plain_word(value) not in FLAGS for value in values):
        hints.append(
            f"# Values not shown, since they may hold names: {hidden:,}. `inspect` gives the line of each."
        )
    return hints
