"""What changed between two releases, and which answers carry over."""

from collections.abc import Mapping
from typing import Any

from aml_compact_pipeline.release.read import Release

Changes = dict[str, dict[str, Any]]


def diff_releases(a: Release, b: Release) -> dict[str, Any]:
    shared = a.cases.merge(b.cases, on="case_id", suffixes=("_a", "_b"))

    def changed(column: str) -> int:
        old, new = shared[f"{column}_a"], shared[f"{column}_b"]
        return int(((old != new) & ~(old.isna() & new.isna())).sum())

    # An answer goes with its prompt, whatever the case is called.
    reusable = int(b.cases["prompt_hash"].isin(a.cases["prompt_hash"]).sum())
    shots = [each.demonstrations.drop(columns="row", errors="ignore") for each in (a, b)]
    return {
        "a": {"dataset": a.dataset, "version": a.version, "cases": len(a.cases)},
        "b": {"dataset": b.dataset, "version": b.version, "cases": len(b.cases)},
        "settings": changes(a.manifest.full_settings, b.manifest.full_settings),
        **{
            part: changes(getattr(a.manifest, part), getattr(b.manifest, part))
            for part in ("inputs", "stages", "libraries")
        },
        "cases": {
            "kept": len(shared),
            "added": len(b.cases) - len(shared),
            "removed": len(a.cases) - len(shared),
            "weight_changed": changed("ht_weight"),
            "stratum_changed": changed("stratum"),
            "label_changed": changed("label"),
            "typology_changed": changed("typology"),
            "prompt_changed": changed("prompt_hash"),
        },
        "answers": {
            "still_apply": reusable,
            "to_ask": len(b.cases) - reusable,
            "few_shot_still_apply": reusable if shots[0].equals(shots[1]) else 0,
        },
    }


def changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Changes:
    found: Changes = {}
    for name in {**old, **new}:
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            found |= {f"{name}.{key}": change for key, change in changes(before, after).items()}
        elif before != after:
            found[name] = {"a": before, "b": after}
    return found
