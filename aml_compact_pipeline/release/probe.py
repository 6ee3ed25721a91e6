"""The paper's balanced probe, for trying prompt variants cheaply."""

import hashlib

from aml_compact_pipeline.release.case_set import CaseSet
from aml_compact_pipeline.release.order import handed_out
from aml_compact_pipeline.release.read import Release

PER_GROUP = 22


def probe_cases(release: CaseSet) -> list[str]:
    """22 cases of each typology and 22 benign ones, or all of a smaller group, shuffled.

    Where no case has a typology, the illicit cases are one group.
    """
    cases = release.cases
    if cases["typology"].notna().any():
        cases = cases[cases["typology"].notna() | (cases["label"] == 0)]
    # By a hash of the id, so that a larger budget of cases keeps the same illicit ones.
    drawn = cases.sort_values("case_id", key=lambda ids: ids.map(_draw))
    groups = drawn.groupby([drawn["label"], drawn["typology"].where(drawn["label"] == 1)], dropna=False)
    return handed_out(release, groups.head(PER_GROUP))["case_id"].tolist()


def probe_note(release: CaseSet) -> str:
    """What to know before comparing prompts on a probe."""
    note = "The probe is balanced, so its precision and F1 do not estimate the test set's."
    if release.split_name != "test":
        return note
    has_validation = isinstance(release, Release) and "validation" in release.splits
    remedy = " Probe with --split validation instead." if has_validation else ""
    cost = "These are test cases: a prompt chosen on them scores too well, and voids the interval."
    return f"{note} {cost}{remedy}"


def _draw(case_id: str) -> str:
    return hashlib.sha256(f"probe {case_id}".encode()).hexdigest()
