"""The studies of the sampling designs and of evidence, as stages. No release depends on them."""

from collections.abc import Callable

import pandas as pd

from aml_compact_pipeline.contexts import ContextSettings, PromptSettings, named_tokenizer
from aml_compact_pipeline.core.ledger import load_info
from aml_compact_pipeline.core.stage import Stage, Task
from aml_compact_pipeline.core.tables import write_csv
from aml_compact_pipeline.partitions import families_among, partition_of
from aml_compact_pipeline.sampling import CHOICE, CoresetSettings, choose
from aml_compact_pipeline.sources import Identities, ledger_of
from aml_compact_pipeline.studies.budgets import budget_sweep, naive_coreset
from aml_compact_pipeline.studies.population import Population
from aml_compact_pipeline.studies.samplers import rival_samplers
from aml_compact_pipeline.studies.settings import StudySettings
from aml_compact_pipeline.studies.siblings import booster_deviation, held_out_family
from aml_compact_pipeline.studies.summaries import EvidenceSummary, Skipped, StudySummary
from aml_compact_pipeline.studies.unrelated import unrelated_predictors

_SUFFIX = "_study"
_DRAWS = ("studies.seed", "studies.draws")
_RATIO = ("coreset.benign_ratio",)


def study_name(stage: Stage) -> str:
    """The name on the command line, which is also that of its table and its plot."""
    return stage.name.removesuffix(_SUFFIX).replace("_", "-")


def _ratio(task: Task, population: Population) -> float:
    return task.settings[CoresetSettings].ratio_for(population.illicit)


def _samplers(task: Task, population: Population, settings: StudySettings) -> pd.DataFrame:
    return rival_samplers(population, ledger_of(task), _ratio(task, population), settings)


def _deviation(task: Task, population: Population, settings: StudySettings) -> pd.DataFrame:
    coreset, identities = task.settings[CoresetSettings], Identities(ledger_of(task))
    return booster_deviation(population, coreset, settings, identities)


def _predictors(task: Task, population: Population, settings: StudySettings) -> pd.DataFrame:
    ratio = _ratio(task, population)
    return unrelated_predictors(population, ledger_of(task), partition_of(task), ratio, settings)


def _evidence(task: Task) -> EvidenceSummary | Skipped:
    from aml_compact_pipeline.studies.evidence import study_evidence

    contexts, prompts = task.settings[ContextSettings], task.settings[PromptSettings]
    return study_evidence(ledger_of(task), partition_of(task), contexts, prompts, task.out)


def _study(
    name: str,
    version: int,
    description: str,
    compute: Callable[[Task, Population, StudySettings], pd.DataFrame],
    settings: tuple[str, ...],
    families: int = 0,
) -> Stage:
    def run(task: Task) -> StudySummary | Skipped:
        from aml_compact_pipeline.core.plots import save_png
        from aml_compact_pipeline.studies.plots import PLOTS

        population = Population.load(task.inputs["booster_scores"], choose(task).share)
        if not population.benign:
            return {"skipped": "The test partition has no benign row to sample."}
        if (found := len(families_among(population.scores))) < families:
            reason = "boosters.families names only one" if found else "this dataset uses scores of its own"
            return {"skipped": f"It compares the boosters, and {reason}."}
        table = compute(task, population, task.settings[StudySettings])
        figure, simulated = PLOTS[name](table), load_info(task.inputs["transactions"]).simulated
        draws = task.settings[StudySettings].draws
        title = f"{task.dataset}{' (simulated)' * simulated}: {description.rstrip('.')}, {draws:,} draws"
        figure.suptitle(title, fontsize=10, wrap=True)
        save_png(figure, task.out / f"{study_name(stage)}.png")
        write_csv(table, task.out / f"{study_name(stage)}.csv")
        return {
            "simulated": simulated,
            "test_rows": len(population.label),
            "illicit": population.illicit,
            "draws": draws,
            "table": table.to_dict("records"),
        }

    stage = Stage(
        name=name + _SUFFIX,
        version=version,
        description=description,
        run=run,
        inputs=("transactions", "partitions", "booster_scores"),
        settings=(*_DRAWS, *CHOICE, *settings),
        libraries=("pandas", "scipy"),
    )
    return stage


STAGES = (
    _study(
        "budget", 2, "The ensemble's F1 error by benign budget.",
        lambda _, *given: budget_sweep(*given), ("studies.sweep_ratios",),
    ),
    _study(
        "naive", 1, "How large an unweighted sample must be.",
        lambda _, *given: naive_coreset(*given), ("studies.naive_tolerance",),
    ),
    _study("samplers", 1, "Rival samplers of the same size.", _samplers, _RATIO),
    _study(
        "deviation", 3, "Each booster's F1 error on the ensemble's strata.", _deviation,
        (*_RATIO, "coreset.seed"), families=1,
    ),
    _study(
        "held_out", 3, "Each family of scorer on another's strata.",
        lambda _, *given: held_out_family(*given), ("studies.held_out_ratios",), families=2,
    ),
    _study(
        "predictors", 3, "Predictors unrelated to the construction scores.", _predictors,
        _RATIO,
    ),
)  # fmt: skip

EVIDENCE = Stage(
    name="evidence" + _SUFFIX,
    version=1,
    description="Evidence recall against the token budget, for both selectors, by typology.",
    run=_evidence,
    inputs=("transactions", "partitions"),
    settings=("contexts", "prompts"),
    libraries=("numba", "pandas", "xxhash", "matplotlib"),
    outside=named_tokenizer,
)
