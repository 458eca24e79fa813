import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.fuzz_targets import TARGETS

HOSTILE = [
    ("slcan", b"t94203\r"),
    ("slcan", b"t-120\rt0019" + b"00" * 9 + b"\r"),
    ("marker", b"[" * 100_000),
]


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_pass(name):
    check, seeds = TARGETS[name]
    for seed in seeds:
        check(seed)


@pytest.mark.parametrize(("name", "data"), HOSTILE, ids=lambda value: repr(value)[:30])
def test_inputs_that_once_got_through(name, data):
    TARGETS[name][0](data)


def fuzz(seconds, folder):
    pytest.importorskip("atheris", reason="install the extra `fuzz`")
    assert (
        subprocess.run([sys.executable, Path(__file__).with_name("harness.py"), seconds, folder]).returncode
        == 0
    )


@pytest.mark.slow
def test_a_second_of_fuzzing_each(tmp_path):
    fuzz("1", tmp_path)


@pytest.mark.evidence
@pytest.mark.timeout(0)
def test_fuzzing(tmp_path):
    fuzz(os.environ.get("GAZED_FUZZ_S", "20"), tmp_path)
