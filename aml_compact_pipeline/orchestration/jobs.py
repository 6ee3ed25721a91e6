"""The jobs, one for each group of assets."""

import dagster as dg

BUILD_RELEASE = dg.define_asset_job(
    "build_release",
    dg.AssetSelection.groups("release"),
    description="From raw files to a release, published only if hub.repo is set.",
)

UPDATE_LEADERBOARD = dg.define_asset_job(
    "update_leaderboard",
    dg.AssetSelection.groups("leaderboard"),
    description="Ask the models of raw/NAME_Models.toml what is new, and rank them.",
)

JOBS = [
    BUILD_RELEASE,
    UPDATE_LEADERBOARD,
    dg.define_asset_job("run_studies", dg.AssetSelection.groups("studies"), description="The studies."),
    dg.define_asset_job(
        "diagnose_answers", dg.AssetSelection.groups("diagnosis"), description="Why saved answers are wrong."
    ),
    dg.define_asset_job("build_golden", dg.AssetSelection.groups("golden"), description="The golden set."),
]
