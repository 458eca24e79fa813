import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.evidence
@pytest.mark.timeout(0)
def test_removing_any_one_safety_check_fails_a_test(tmp_path):
    assert subprocess.run([sys.executable, Path(__file__).with_name("mutants.py"), tmp_path]).returncode == 0
