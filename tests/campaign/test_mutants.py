import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def all_are_caught(folder, *names):
    return subprocess.run([sys.executable, HERE / "mutants.py", folder, *names]).returncode == 0


def test_each_mutant_names_a_check_that_stands_once_and_a_test():
    for path, rows in tomllib.loads((HERE / "mutants.toml").read_text()).items():
        for name, (check, _, test) in rows.items():
            assert (HERE.parents[1] / path).read_text().count(check) == 1, name
            file, _, function = test.partition("[")[0].partition("::")
            assert f"def {function}" in (HERE.parent / file).read_text(), name


@pytest.mark.slow
def test_a_few_are_caught(tmp_path):
    assert all_are_caught(tmp_path, "frozen encoder", "board")


@pytest.mark.evidence
@pytest.mark.timeout(0)
def test_removing_any_one_safety_check_fails_a_test(tmp_path):
    assert all_are_caught(tmp_path)
