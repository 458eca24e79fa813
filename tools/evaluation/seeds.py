"""One evaluation on many machines."""

import statistics
from collections.abc import Callable, Iterable
from typing import Any

import joblib

from ...config.errors import InputError

Result = dict[str, Any]
# These say what was run or found. They are no scores.
_NOT_FIGURES = ("seed", "delay_ms", "found_delay_ms")


def run_seeds(
    evaluate: Callable[[int], Result], seeds: Iterable[int], jobs: int = 1, scheduler: str | None = None
) -> list[Result]:
    """On joblib's present back end, or on the Dask cluster whose scheduler has this address."""
    tasks = [joblib.delayed(evaluate)(seed) for seed in seeds]
    if scheduler is None:
        return list(joblib.Parallel(n_jobs=min(jobs, len(tasks)))(tasks))  # pyright: ignore
    try:
        from distributed import Client  # pyright: ignore[reportMissingImports]
    except ImportError:
        raise InputError("--scheduler needs Dask. Install gazed with the extra `cluster`.") from None
    try:
        client = Client(scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client, joblib.parallel_config(backend="dask"):
        return list(joblib.Parallel(n_jobs=-1, batch_size=1)(tasks))  # pyright: ignore


def summary(runs: list[Result]) -> Result:
    """The median and the worst of each figure. Every figure is a cost, so the worst is the largest."""
    keys = [key for key, value in runs[0].items() if isinstance(value, float) and key not in _NOT_FIGURES]
    columns = {key: [run[key] for run in runs if run.get(key) is not None] for key in keys}
    return {
        "runs": runs,
        "median": {key: statistics.median(values) for key, values in columns.items()},
        "worst": {key: max(values) for key, values in columns.items()},
        "fallback": any(run.get("fallback") for run in runs),
        "faults": [fault | {"seed": run["seed"]} for run in runs for fault in run["faults"]],
    }
