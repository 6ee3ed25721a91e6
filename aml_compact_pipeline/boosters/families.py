"""The families of model that can score a ledger. A new one is a module, and its line in `FAMILIES`."""

from collections.abc import Iterable
from dataclasses import dataclass

from aml_compact_pipeline.core.errors import require_extra


@dataclass(frozen=True)
class Family:
    name: str
    title: str
    module: str
    """Imported only when it is used."""
    library: str
    extra: str | None = None
    """The extra that installs the library."""
    reads_neighbours: bool = False
    """Whether a score reads other rows' features. Every row's are then kept, and the module has `prepare`."""

    def require(self) -> None:
        if self.extra:
            require_extra(self.library, self.extra)


FAMILIES = [
    Family("lightgbm", "LightGBM", f"{__package__}.lightgbm_model", "lightgbm"),
    Family("xgboost", "XGBoost", f"{__package__}.xgboost_model", "xgboost"),
    Family("gcpal", "GCPAL", f"{__package__}.gcpal.model", "torch", extra="gcpal", reads_neighbours=True),
]


def families_named(names: Iterable[str]) -> list[Family]:
    """In the order of `FAMILIES`."""
    wanted = set(names)
    return [family for family in FAMILIES if family.name in wanted]
