"""Removes one safety check at a time from a copy of the tree, and runs the tests that should notice.

python tests/campaign/mutants.py EMPTY_FOLDER [PART OF A NAME]...
"""

import gc
import importlib
import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ("config", "rt_loop", "drivers", "daemon", "systemd", "tools")
LIBRARIES = ("numba", "can", "mujoco", "pydantic", "scipy.signal", "structlog", "hypothesis.strategies")


def copy_tree(folder):
    caches = shutil.ignore_patterns("__pycache__")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / "gazed" / name, ignore=caches)
    (folder / "gazed/__init__.py").touch()
    shutil.copytree(ROOT / "tests", folder / "tests", ignore=caches)
    shutil.copy(ROOT / "pyproject.toml", folder)


def run_tests(folder, tests):
    """In a fork, which has the libraries loaded and nothing of gazed."""
    if (pid := os.fork()) == 0:
        os.chdir(folder)
        with open("log", "a") as log:
            os.dup2(log.fileno(), 1)
        assert Path(importlib.import_module("gazed").__file__).is_relative_to(folder)
        options = ["-xq", "-m", "", "--tb=line", "--assert=plain", "-p", "no:cacheprovider"]
        code = pytest.main([*options, *(f"tests/{test}" for test in tests)])
        sys.stdout.flush()
        os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def survives(folder, path, check, without, test):
    source = folder / "gazed" / path
    text, stamp = source.read_text(), source.stat().st_mtime
    assert text.count(check) == 1, f"{path} no longer has {check!r} once"
    source.write_text(text.replace(check, without))
    compile(source.read_text(), path, "exec")
    code = run_tests(folder, [test])
    source.write_text(text)
    # Python's cache goes by size and whole seconds.
    os.utime(source, (stamp, stamp))
    return code != pytest.ExitCode.TESTS_FAILED


def main(folder, *parts):
    folder = Path(folder).resolve()
    copy_tree(folder)
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(folder)}
    sys.path.insert(0, str(folder))
    for name in LIBRARIES:
        importlib.import_module(name)
    # Not through the environment: a simulator that a test starts must be compiled to keep up with the clock.
    sys.modules["numba"].config.DISABLE_JIT = True
    gc.freeze()
    table = tomllib.loads(Path(__file__).with_name("mutants.toml").read_text())
    mutants = {
        name: (path, *row)
        for path, rows in table.items()
        for name, row in rows.items()
        if not parts or any(part in name for part in parts)
    }
    if run_tests(folder, dict.fromkeys(row[-1] for row in mutants.values())):
        sys.exit(f"the tests fail with every check in place; see {folder / 'log'}")
    survivors = []
    for name, row in mutants.items():
        survivors += [name] * survives(folder, *row)
        print(f"{name}: {'SURVIVED' if name in survivors else 'caught'}", flush=True)
    print(f"{len(mutants) - len(survivors)} of {len(mutants)} caught")
    sys.exit(bool(survivors))


if __name__ == "__main__":
    main(*sys.argv[1:])
