import subprocess
import sys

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
