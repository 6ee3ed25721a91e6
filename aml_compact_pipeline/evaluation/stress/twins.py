"""The altered twins of a sample of a release's cases."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random
from typing import NamedTuple, Self

import pandas as pd

from aml_compact_pipeline.contexts import Surface, control_for, without
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.release import Release, with_attempts
from aml_compact_pipeline.sampling import Design, design_named

SAMPLE = 100
# Illicit cases that are searched for evidence twins, since some show too little for one.
_MOST_TRIED = 10 * SAMPLE
SURFACE_KINDS = ("aliases", "order", "scale", "format")
REPEAT, SURFACE, EVIDENCE, CONTROL = "repeat", "surface", "evidence", "control"


class Twin(NamedTuple):
    original: str
    kind: str
    graph_text: str
    transfers: pd.DataFrame
    """What remains of the original's. Only their shape is read, so they keep its names and amounts."""


@dataclass(frozen=True, repr=False)
class TwinCases(Release):
    """Twins in the place of a release's cases, so that any variant words them as it does the originals."""

    source: Release | None = None
    twins: tuple[Twin, ...] = ()

    @classmethod
    def of(cls, release: Release, among: list[str]) -> Self:
        """The sample depends on the cases' ids alone, so every model is asked about the same twins."""
        cases = release.cases[release.cases["case_id"].isin(among)]
        cases = cases.sort_values("case_id", key=lambda ids: ids.map(lambda each: digest(["twins", each])))
        # Illicit and benign cases take turns, for as long as there are both.
        turns = cases.groupby("label").cumcount().sort_values(kind="stable")
        twins = [*_surface(release, cases.loc[turns.index[:SAMPLE]]), *_evidence(release, cases)]
        # A run that is cut short then holds all the twins of some cases.
        place = dict(zip(cases["case_id"], turns[cases.index], strict=True))
        twins.sort(key=lambda twin: (place[twin.original], twin.original))
        return cls(release.folder, release.manifest, release.split_name, release, tuple(twins))

    @property
    def design(self) -> Design:
        return design_named("census")

    @cached_property
    def cases(self) -> pd.DataFrame:
        assert self.source is not None
        own = self.source.cases.set_index("case_id").loc[[twin.original for twin in self.twins]]
        texts = [twin.graph_text for twin in self.twins]
        prompts = list(map(str.replace, own["prompt"], own["graph_text"], texts))
        return (
            own[["label", "typology"]]
            .reset_index(names="original")
            .assign(
                case_id=[_id(twin) for twin in self.twins],
                kind=[twin.kind for twin in self.twins],
                graph_text=texts,
                prompt=prompts,
                prompt_hash=list(map(prompt_hash, prompts)),
                stratum="twins",
                ht_weight=1.0,
            )
        )

    @cached_property
    def transfers(self) -> pd.DataFrame:
        return pd.concat([twin.transfers.assign(case_id=_id(twin)) for twin in self.twins])


def _id(twin: Twin) -> str:
    return f"{twin.original}-{twin.kind}"


def _surface(release: Release, cases: pd.DataFrame) -> Iterator[Twin]:
    shown = release.transfers
    surface = Surface.of(shown, release.setting("features.units_per_dollar") or {})
    lines = shown.groupby("case_id").indices
    changes = {
        "scale": surface.scale,
        "format": surface.format,
        "aliases": surface.aliases,
        "order": surface.order,
    }
    for case_id, text in zip(cases["case_id"], cases["graph_text"], strict=True):
        transfers, texts = shown.iloc[lines.get(case_id, [])], {SURFACE: text}
        for kind, change in changes.items():
            texts[kind] = change(text, transfers, Random(f"{case_id} {kind}"))
            texts[SURFACE] = change(texts[SURFACE], transfers, Random(f"{case_id} {kind}"))
        yield Twin(case_id, REPEAT, text, transfers)
        yield from (Twin(case_id, kind, twin, transfers) for kind, twin in texts.items() if twin != text)


def _evidence(release: Release, cases: pd.DataFrame) -> Iterator[Twin]:
    illicit = cases[cases["label"] == 1].head(_MOST_TRIED)
    shown = with_attempts(release, illicit["case_id"])
    lines = shown.groupby("case_id").indices

    def pairs() -> Iterator[list[Twin]]:
        for case_id, text in zip(illicit["case_id"], illicit["graph_text"], strict=True):
            own = shown.iloc[lines.get(case_id, [])]
            evidence = (own["in_attempt"] & ~own["is_target"]).to_numpy(bool)
            if evidence.any() and (control := control_for(own, evidence, Random(case_id))) is not None:
                yield [
                    Twin(case_id, kind, without(text, own, taken), own[~taken])
                    for kind, taken in ((EVIDENCE, evidence), (CONTROL, control))
                ]

    return (twin for pair in islice(pairs(), SAMPLE) for twin in pair)
