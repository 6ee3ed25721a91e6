"""The designs by name, and the one place where a design is recognised from a table of cases."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.sampling.designs.banded import Banded
from aml_compact_pipeline.sampling.designs.design import Complete, Design, Sampler
from aml_compact_pipeline.sampling.designs.gated import MostlyGated, Staged
from aml_compact_pipeline.sampling.designs.paper import Paper
from aml_compact_pipeline.sampling.designs.sequential import Sequential
from aml_compact_pipeline.sampling.strata import ILLICIT, THROUGH

# A table that two of them could have drawn is taken for the later one's.
SAMPLERS: dict[str, type[Sampler]] = {
    each.name: each for each in (Banded, Paper, Sequential, MostlyGated, Staged)
}
_DESIGNS: dict[str, type[Design]] = {**SAMPLERS, Complete.name: Complete, Design.name: Design}
_REVIEW = re.compile(r"review_[\d_]+")


def sampler_named(name: str | None) -> Sampler:
    """None means the banded one."""
    if name is not None and name not in list(SAMPLERS):
        raise UserError(f"There is no design {name!r}. Use one of: {', '.join(SAMPLERS)}.")
    return SAMPLERS[name or Banded.name]()


def design_named(name: str, reviewed: Iterable[str] = ()) -> Design:
    """The design that a release or a result names."""
    if name not in _DESIGNS:
        raise UserError(f"This version of aml-compact has no design {name!r}. Upgrade it.")
    return _DESIGNS[name](reviewed, released=True)


def design_of(cases: pd.DataFrame) -> Design:
    """The design of a table that has no manifest to name it. `describe_sample` checks that it is sound."""
    table = cases.reindex(columns=["label", "ht_weight", "stratum"])
    label, weight = (
        pd.to_numeric(table[column], errors="coerce").to_numpy(float, na_value=np.nan)
        for column in ("label", "ht_weight")
    )
    stratum, illicit, sampled = table["stratum"].astype(str).fillna(""), label == 1, weight != 1
    reviewed = frozenset(filter(_REVIEW.fullmatch, stratum.unique()))
    ours = stratum.eq(ILLICIT) & illicit[stratum == ILLICIT].all()
    if (illicit & sampled & ~ours & ~stratum.isin(reviewed)).any():
        # A user's stratum samples an illicit row, so any of theirs may have been drawn without its labels.
        reviewed |= set(stratum[sampled & ~ours])
    names = {part for name in set(stratum[~illicit].unique()) - reviewed for part in name.split(THROUGH)}
    for sampler in reversed(SAMPLERS.values()):
        if names and (design := sampler(reviewed)).drew(cases.assign(label=label), names):
            return design
    return (Design if sampled.any() else Complete)(reviewed)
