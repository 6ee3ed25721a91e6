"""Whether a table of cases is ordered."""

import pandas as pd

from aml_compact_pipeline.sampling import design_of


def is_sequential(cases: pd.DataFrame) -> bool:
    return "order" in cases and design_of(cases).ordered
