"""One investigation played back: each call, and the graph as it came to be known."""

import re
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from aml_compact_pipeline.contexts import INVESTIGATORS, Transcript
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.home import Home, is_dataset_name, user_path
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.reports.case_graph import case_svg
from aml_compact_pipeline.scoring import read_runs, transcripts_of

# Each finding's words, colour and dashes. Where a pair has several, its arrow takes the first.
FINDINGS = {
    "cited": ("cited, in the attempt", "#00805e", "none"),
    "cited_other": ("cited, not known to be in the attempt", "#7b3fa0", "none"),
    "passed_over": ("in the attempt, seen but not cited", "#b8860b", "none"),
    "missed": ("in the attempt, never seen", "#cc2a6d", "5 3"),
    "out_of_sight": ("in the attempt, but after the target", "#8995a1", "2 3"),
}

# The target, the attempt and what was cited come first. Other transfers are drawn while there is room.
_ACCOUNTS, _MOST_ACCOUNTS = 20, 80
_KEY_HEIGHT = 15


@dataclass(frozen=True)
class ReplayStep:
    call: str
    output: str
    said: str = ""
    ok: bool = True
    repeated: bool = False


@dataclass(frozen=True)
class Replay:
    case_id: str
    truth: str
    verdict: str
    steps: list[ReplayStep]
    """The opening, and then each call."""
    findings: dict[str, list[str]]
    """Transfers under each key of `FINDINGS`. One that was never seen has no id, and is given by its ends."""
    made_up: list[str]
    svg: str
    """Each arrow and account has `data-step`, the step from which it is known. What was missed comes last."""

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "svg"}

    @property
    def summary(self) -> list[str]:
        found = {FINDINGS[key][0].capitalize(): each for key, each in self.findings.items()}
        lines = [
            f"{words}: {' '.join(each)}"
            for words, each in (found | {"Made up": self.made_up}).items()
            if each
        ]
        return [f"Verdict: {self.verdict}. Truth: {self.truth}.", *lines]

    def __str__(self) -> str:
        parts = [self.steps[0].output]
        for number, step in enumerate(self.steps[1:], 1):
            note = " (bad call)" if not step.ok else " (repeated)" if step.repeated else ""
            said = "".join(f"# {line}\n" for line in step.said.splitlines())
            parts.append(f"{said}{number}. {step.call}{note}\n{step.output}")
        text = "\n\n".join([*parts, "\n".join(self.summary)])
        # What a model wrote must not steer the terminal.
        return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def replay(release: Release, answer: pd.Series) -> Replay:
    """`answer` is a case's row in a run that has transcripts."""
    ledger, case_id = release.ledger, answer["case_id"]
    transcript = ledger.transcript(answer["transcript"], case_id)
    attempt = ledger.targets.at[case_id, "same_attempt"].tolist()
    positions = list(dict.fromkeys([*transcript.transfers, *attempt]))
    table = ledger.transfers(transcript, positions)
    seen, cited, inside = (
        table["id"] != "",
        table["id"].isin(transcript.cited),
        pd.Index(positions).isin(attempt),
    )
    hidden = table["seconds"].gt(0) & ledger.past_only
    masks = (cited & inside, cited & ~inside, seen & ~cited & inside, ~seen & ~hidden, ~seen & hidden)
    table["finding"] = pd.Series("", table.index).case_when(list(zip(masks, FINDINGS, strict=True)))
    table["pair"] = table["source"] + ">" + table["target"]
    table["step"] = table["id"].map(_first_steps(transcript)).fillna(len(transcript.calls) + 1).astype(int)
    named = table["id"].where(seen, table["pair"])

    label, typology = release.cases.loc[release.cases["case_id"] == case_id, ["label", "typology"]].iloc[0]
    said = (
        "suspicious" if answer["prediction"] is not pd.NA and answer["prediction"] == 1 else "not suspicious"
    )
    return Replay(
        case_id=case_id,
        truth="benign" if not label else "illicit" if pd.isna(typology) else f"illicit, {typology}",
        verdict=said if pd.isna(answer["status"]) else f"none ({answer['status']})",
        steps=[
            ReplayStep("The opening", transcript.opening),
            *(
                ReplayStep(each.written, each.output, each.said, each.ok, each.repeated)
                for each in transcript.calls
            ),
        ],
        findings={key: named[table["finding"] == key].tolist() for key in FINDINGS},
        made_up=transcript.made_up,
        svg=_picture(table),
    )


def scripted_run(release: Release, name: str) -> pd.DataFrame:
    """A scripted investigator's answers with their transcripts, in the order of the cases."""
    transcripts = release.ledger.scripted(name)
    return release.baselines[["case_id"]].assign(
        prediction=release.baselines[name].astype("Int8"), status=None, transcript=transcripts
    )


def find_replay(home: Home, release: Release, source: str, case_id: str | None) -> Replay:
    """`source` is a file, a saved evaluation (its first run, or its trial) or a scripted investigator."""
    run = _run_of(home, release, source)
    rows = run.iloc[transcripts_of(run).index]
    if rows.empty:
        raise UserError(f"{source} holds no transcripts. They come from eval with --variant investigate.")
    if case_id is not None and case_id not in set(rows["case_id"]):
        raise UserError(f"{source} has no transcript of that case. It has {some(rows['case_id'], 3)}.")
    return replay(release, (rows if case_id is None else rows[rows["case_id"] == case_id]).iloc[0])


def _run_of(home: Home, release: Release, source: str) -> pd.DataFrame:
    saved = home.evaluations / release.dataset / release.version
    files: list[Path] = [user_path(source)] if user_path(source).is_file() else []
    if not files and is_dataset_name(source):
        files = sorted((saved / source).glob("*run-1.jsonl"))
    if files:
        return read_runs(release.cases, files[:1], trial=True)[0]
    if source in INVESTIGATORS:
        return scripted_run(release, source)
    known = [*INVESTIGATORS, *sorted({path.parent.name for path in saved.glob("*/*run-1.jsonl")})]
    raise UserError(
        f"There is nothing to replay at {source!r}. Give a run's file, or one of {some(known, 12)}."
    )


def _first_steps(transcript: Transcript) -> dict[str, int]:
    steps = dict.fromkeys(list(transcript.ids)[: transcript.opening_transfers], 0)
    for number, call in enumerate(transcript.calls, 1):
        steps = dict.fromkeys(call.transfers, number) | steps
    return steps


def _picture(table: pd.DataFrame) -> str:
    needed = table["is_target"] | table["finding"].ne("")
    accounts = {*table["source"][needed], *table["target"][needed]}
    for ends in table[["source", "target"]].itertuples(index=False):
        if len(accounts.union(ends)) <= _ACCOUNTS:
            accounts.update(ends)
    drawn = table[table["source"].isin(accounts) & table["target"].isin(accounts)]
    svg = case_svg(drawn, _MOST_ACCOUNTS)

    steps = drawn.melt("step", ["source", "target", "pair"]).groupby("value")["step"].min().to_dict()
    targets = set(drawn["pair"][drawn["is_target"]])
    marks = {pair: key for key in reversed(FINDINGS) for pair in drawn["pair"][drawn["finding"] == key]}

    def annotated(found: re.Match[str]) -> str:
        name = found[2].replace("&gt;", ">")
        mark = "" if found[1] == "account" or name in targets else f' class="{marks.get(name, "plain")}"'
        return f'{found[0]} data-step="{steps[name]}"{mark}'

    svg = re.sub(r'data-(pair|account)="([^"]*)"', annotated, svg)
    left_out = len(table) - len(drawn)
    note = f"{left_out:,} more transfers were seen and are not drawn." * bool(left_out)
    return _with_key(svg, [key for key in FINDINGS if key in marks.values()], note)


def _with_key(svg: str, findings: list[str], note: str) -> str:
    """The picture with a style for each finding, and a line for each below its own legend."""
    box = re.search(r'viewBox="0 0 (\d+) (\d+)"', svg)
    assert box is not None
    style, lines, y = [".replay .plain{opacity:.45}"], [], int(box[2])
    for key in findings:
        words, colour, dashes = FINDINGS[key]
        style.append(f".replay .{key}{{fill:{colour}}}")
        style.append(f".replay .{key} path{{stroke:{colour};stroke-width:2.4;stroke-dasharray:{dashes}}}")
        lines.append(f'<g class="{key}"><path d="M10,{y}h16"/></g><text x="31" y="{y + 3}">{words}</text>')
        y += _KEY_HEIGHT
    if note:
        lines.append(f'<text x="10" y="{y + 3}">{escape(note)}</text>')
        y += _KEY_HEIGHT
    svg = svg.replace(box[0], f'class="replay" viewBox="0 0 {box[1]} {y}"', 1).removesuffix("</svg>")
    return f"{svg}<style>{''.join(style)}</style>{''.join(lines)}</svg>"
