import json
import subprocess
import sys

import pytest

from gazed.config.load import load_rig
from gazed.tools.cli.bench import NAMES
from gazed.tools.research.bench import wake_p99


def test_cyclictests_p99_counts_the_wake_ups_beyond_its_histogram():
    histogram = "# Histogram\n000000 000000\n000001 000098\n000002 000001\n000003 000001\n# Total: 100\n"
    assert wake_p99.p99_us(histogram, loops=100) == 2
    assert wake_p99.p99_us(histogram, loops=110) == 4


def test_wake_up_is_measured_at_one_kilohertz():
    assert load_rig(wake_p99.RIG).loop.rate_hz == 1000


@pytest.mark.evidence
@pytest.mark.alone
@pytest.mark.timeout(900)
def test_every_figure_is_measured():
    command = [sys.executable, "-m", "gazed.tools.cli", "bench", "--json"]
    figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print(json.dumps(figures, indent=1))
    assert set(NAMES) <= {each["name"] for each in figures}
    assert all(each["ours"] >= 0 and each["peer_name"] and each["unit"] for each in figures)
