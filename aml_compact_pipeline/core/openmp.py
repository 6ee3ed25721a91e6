"""The boosters need an OpenMP runtime, which pip does not install."""

import ctypes
from importlib.util import find_spec
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError


def require_openmp() -> None:
    """Load the boosters' own libraries, which is far quicker than importing their packages."""
    for package in ("lightgbm", "xgboost"):
        spec = find_spec(package)
        for library in Path(spec.origin).parent.glob(f"lib/lib*{package}.*") if spec and spec.origin else ():
            try:
                ctypes.CDLL(str(library))
            except OSError as error:
                # Any other failure is for the package to report, since it may know how to get round it.
                if "libomp" in str(error) or "libgomp" in str(error):
                    raise UserError(
                        f"{package} needs an OpenMP runtime, and this machine has none. On macOS, run "
                        "'brew install libomp'. On Debian or Ubuntu, run 'apt-get install libgomp1'. "
                        "On other Linux systems, install libgomp."
                    ) from error
