"""The studies of the sampling designs, as stages. No release depends on them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd

from aml_compact_pipeline.core.ledger import load_info
from aml_compact_pipeline.core.stage import Stage, Task
from aml_compact_pipeline.core.tables import write_csv
from aml_compact_pipeline.partitions import families_among, partition_of
from aml_compact_pipeline.sampling import CoresetSettings
from aml_compact_pipeline.sources import Identities, ledger_of
from aml_compact_pipeline.studies.population import Population
from aml_compact_pipeline.studies.settings import StudySettings
from aml_compact_pipeline.studies.summaries import Skipped, StudySummary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIX = "_study"
_DRAWS = ("studies.seed", "studies.draws")
_RATIO = ("coreset.benign_ratio", "coreset.design", "coreset.illicit")


def study_name(stage: Stage) -> str:
    """The name on the command line, which is also that of its table and its plot."""
    return stage.name.removesuffix(_SUFFIX).replace("_", "-")


def _budget(task: Task, population: Population) -> tuple[pd.DataFrame, "Figure"]:
    from aml_compact_pipeline.studies import budgets, plots

    table = budgets.budget_sweep(population, task.settings[StudySettings])
    return table, plots.plot_budget(table)


def _naive(task: Task, population: Population) -> tuple[pd.DataFrame, "Figure"]:
    from aml_compact_pipeline.studies import budgets, plots

    table = budgets.naive_coreset(population, task.settings[StudySettings])
    return table, plots.plot_naive(table)


def _samplers(task: Task, population: Population) -> tuple[pd.DataFrame, "Figure"]:
    from aml_compact_pipeline.studies import plots, samplers

    ratio = task.settings[CoresetSettings].ratio_for(population.illicit)
    table = samplers.rival_samplers(population, ledger_of(task), ratio, task.settings[StudySettings])
    return table, plots.plot_samplers(table)


def _deviation(task: Task, population: Population) -> tuple[pd.DataFrame, "Figure"]:
    from aml_compact_pipeline.studies import plots, siblings

    table = siblings.booster_deviation(
        population, task.settings[CoresetSettings], task.settings[StudySettings], Identities(ledger_of(task))
    )
    return table, plots.plot_deviation(table)


def _held_out(task: Task, population: Population) -> tuple[pd.DataFrame, "Figure"]:
    from aml_compact_pipeline.studies import plots, siblings

    table = siblings.held_out_family(population, task.settings[StudySettings])
    return table, plots.plot_held_out(table)


def _predictors(task: Task, population: Population) -> tuple[pd.DataFrame, "Figure"]:
    from aml_compact_pipeline.studies import plots, unrelated

    ratio = task.settings[CoresetSettings].ratio_for(population.illicit)
    settings = task.settings[StudySettings]
    table = unrelated.unrelated_predictors(population, ledger_of(task), partition_of(task), ratio, settings)
    return table, plots.plot_predictors(table)


def _study(
    name: str,
    version: int,
    description: str,
    compute: Callable[[Task, Population], tuple[pd.DataFrame, "Figure"]],
    settings: tuple[str, ...],
    inputs: tuple[str, ...] = (),
    families: int = 0,
) -> Stage:
    def run(task: Task) -> StudySummary | Skipped:
        from aml_compact_pipeline.core.plots import save_png

        population = Population.load(task.inputs["booster_scores"])
        if not population.benign:
            return {"skipped": "The test partition has no benign row to sample."}
        if (found := len(families_among(population.scores))) < families:
            reason = "boosters.families names only one" if found else "this dataset uses scores of its own"
            return {"skipped": f"It compares the boosters, and {reason}."}
        table, figure = compute(task, population)
        simulated = load_info(task.inputs["transactions"]).simulated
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
        inputs=("transactions", *inputs, "booster_scores"),
        settings=(*_DRAWS, *settings),
        libraries=("pandas", "scipy"),
    )
    return stage


STAGES = (
    _study("budget", 1, "The ensemble's F1 error by benign budget.", _budget, ("studies.sweep_ratios",)),
    _study("naive", 1, "How large an unweighted sample must be.", _naive, ("studies.naive_tolerance",)),
    _study("samplers", 1, "Rival samplers of the same size.", _samplers, _RATIO),
    _study(
        "deviation", 2, "Each booster's F1 error on the ensemble's strata.", _deviation,
        (*_RATIO, "coreset.seed"), families=1,
    ),
    _study(
        "held_out", 3, "Each family of scorer on another's strata.", _held_out,
        ("studies.held_out_ratios",), families=2,
    ),
    _study(
        "predictors", 2, "Predictors unrelated to the construction scores.", _predictors,
        _RATIO, inputs=("partitions",),
    ),
)  # fmt: skip
