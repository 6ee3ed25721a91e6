"""The `contexts` stage."""

from pathlib import Path

from aml_compact_pipeline.contexts.settings import PromptSettings
from aml_compact_pipeline.contexts.tokens import tokenizer_file
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Step, deferred

CONVENTIONS = "conventions.json"


def named_tokenizer(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    """Its content decides what fits a budget, and a model's file can change under the same name."""
    name = settings[PromptSettings].tokenizer
    return {} if name is None else {"tokenizer": tokenizer_file(name)}


def conventions_in(folder: Path) -> dict[str, str]:
    return read_json(folder / CONVENTIONS)


CONTEXTS = Stage(
    name="contexts",
    version=8,
    description="The transfers that each case shows, as text with the target marked.",
    run=deferred("contexts.steps:join"),
    steps=(
        Step("plan", deferred("contexts.steps:plan")),
        Step(
            "cases",
            deferred("contexts.steps:write"),
            deferred("contexts.steps:parts"),
            in_forks=True,
            before_forks=deferred("contexts.steps:warm_up"),
        ),
    ),
    inputs=("transactions", "partitions", "coreset"),
    settings=("contexts", "prompts", "features.units_per_dollar"),
    libraries=("numba", "pandas", "xxhash"),
    outside=named_tokenizer,
)
