import subprocess
import sys

import numpy as np
import pytest

from gazed.rt_loop.compiler import Floats, bind, kernel

CALLEE = "from gazed.rt_loop.compiler import kernel\nOFFSET = {}\n@kernel\ndef inner(x):\n    return {} * x\n"
CALLER = (
    "from gazed.rt_loop.compiler import kernel\nfrom callee import OFFSET, inner\n"
    "@kernel\ndef outer(x):\n    return inner(x) + OFFSET\n"
)


def test_a_cached_kernel_follows_changes_in_the_files_that_it_uses(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    for offset, factor in ((0, 2), (0, 3), (10, 3)):
        (tmp_path / "callee.py").write_text(CALLEE.format(offset, factor))
        command = [sys.executable, "-Bc", "import caller; print(caller.outer(1))"]
        assert int(subprocess.check_output(command, cwd=tmp_path)) == factor + offset


@kernel
def scale_into(result: Floats, values: Floats, factor: float) -> float:
    for i in range(len(values)):
        result[i] = factor * values[i]
    return result[0]


@pytest.mark.parametrize("function", [scale_into, getattr(scale_into, "py_func", scale_into)])
def test_a_bound_kernel_works_on_the_live_arrays_and_takes_any_stride(function):
    result = np.zeros(3)
    assert bind(function, result)(np.arange(1.0, 7.0)[::2], 2) == 2
    assert result.tolist() == [2, 6, 10]
