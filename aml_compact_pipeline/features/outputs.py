"""Opening what the `graph_features` stage wrote."""

from pathlib import Path


def feature_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("slice-*.parquet"))
