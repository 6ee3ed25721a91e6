import pickle

import pytest
from pydantic import ValidationError

from aml_compact_pipeline.contexts.writers import Writer
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.core.units import UNITS, load_part


@pytest.mark.parametrize("unit", UNITS.values())
def test_each_part_lies_in_the_package_whose_stage_loads_it(unit):
    """`lint-imports` cannot see these imports."""
    for part, package in (
        (unit.divider, "partitions"),
        (unit.features, "features"),
        (unit.writer, "contexts"),
    ):
        assert load_part(part).__module__.split(".")[1] == package
    assert issubclass(load_part(unit.writer), Writer)


@pytest.mark.parametrize("name", UNITS)
def test_a_unit_is_stored_as_its_name_and_comes_back_whole(name):
    info = SourceInfo(layout="test", unit=name)
    assert type(info.model_dump()["unit"]) is str and f'"unit":"{name}"' in info.model_dump_json()
    for again in (SourceInfo.model_validate_json(info.model_dump_json()), pickle.loads(pickle.dumps(info))):
        assert type(again.unit) is type(UNITS[name]) and again.unit == name


def test_an_unknown_unit_is_refused():
    with pytest.raises(ValidationError, match="transfer, node, account, customer"):
        SourceInfo(layout="test", unit="branch")
