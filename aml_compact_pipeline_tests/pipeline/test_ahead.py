import json
import os
import subprocess
import sys

import psutil

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline_tests.small import simulate_small

LOADED = """
import gc, json, sys
from pathlib import Path
from numba.core.dispatcher import Dispatcher
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.pipeline.ahead import rehearse
from aml_compact_pipeline_tests.small import build

def loaded():
    kernels = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
    kernels = [each for each in kernels if each.stats.cache_path]
    return {(each.__module__, each.__name__, str(types)) for each in kernels for types in each.signatures}

rehearse()
early = loaded()
build(Home(Path(sys.argv[1])))
print(json.dumps(sorted(each[:2] for each in loaded() - early)))
"""


def python(code, *arguments, **variables):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=True
    ).stdout


def test_the_rehearsal_leaves_a_build_only_the_cycles_to_compile(tmp_path):
    simulate_small(Home(tmp_path))
    late = json.loads(python(LOADED, tmp_path, AML_COMPACT_THREADS="1"))
    assert late == [
        ["aml_compact_pipeline.features.cycles", "_sweep"],
        ["aml_compact_pipeline.pipeline.ahead", "_probe"],
    ]


def test_a_helper_starts_only_while_the_cache_is_empty_and_ends_with_its_parent(tmp_path):
    code = "from aml_compact_pipeline.pipeline.ahead import *; print(getattr(compile_ahead(), 'pid', 0))"
    helpers = [int(python(code, NUMBA_CACHE_DIR=str(tmp_path), AML_COMPACT_THREADS="2")) for _ in range(2)]
    assert [bool(each) for each in helpers] == [True, False]
    assert not psutil.pid_exists(helpers[0])
