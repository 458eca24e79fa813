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


BOUND = """
import numpy as np
from gazed.rt_loop.compiler import Floats, bind, kernel, on_all_cores

@kernel
def checked(x):
    if x < 0:
        raise ValueError("negative")
    return x
""" + "".join(
    f"@kernel\ndef times_{k}(a: Floats, x: float):\n    return {k} * a[0] * checked(x)\n" for k in range(5)
)
USER = """
with on_all_cores():
    bound = [bind(globals()[f"times_{k}"], np.ones(1, kind)) for k in range(5) for kind in "fd"]
assert not any(hasattr(each.func, "py_func") for each in bound)
print([each(2) for each in bound])
bound[-1](-1)
"""


@pytest.mark.parametrize("can_save", [True, False])
def test_kernels_compiled_side_by_side_work_at_the_first_start_and_the_next(tmp_path, can_save):
    limit = "" if can_save else "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    (tmp_path / "user.py").write_text(BOUND + limit + USER)
    for _ in range(1 + can_save):
        done = subprocess.run([sys.executable, "-B", "user.py"], cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout.strip() == str([2.0 * k for k in range(5) for _ in "fd"]), done.stderr
        assert done.stderr.endswith("ValueError: negative\n")


def test_shared_jobs_run_once_each_and_leave_no_process(tmp_path):
    script = (
        "import functools, os\nfrom gazed.rt_loop.workers import share_out\n"
        "share_out([functools.partial(os.write, 1, b'%d ' % k) for k in range(300)])\nos.wait()"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert sorted(map(int, done.stdout.split())) == list(range(300))
    assert "ChildProcessError" in done.stderr
