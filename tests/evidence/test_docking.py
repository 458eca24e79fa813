"""The tables of docs/docking.md and docs/scout.md."""

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.tools.evaluation.dock import CENTRAL_THIRD, evaluate_dock

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(3600)]


def campaign(preset, *settings):
    runs = [evaluate_dock(load_rig(preset, settings), seed) for seed in range(100)]
    column = {key: np.array([run[key] for run in runs]) for key in runs[0] if key != "faults"}
    print(f"\n{preset} {settings}")
    for key in ("docked", "left_view", "turned_away"):
        print(f"{key}: {column[key].sum()} of {len(runs)}")
    for key, scale in {
        "position_error": 1e3,
        "heading_error": 180 / np.pi,
        "time": 1,
        "reversed_m": 1,
    }.items():
        print(f"{key} (median, 95%, worst):", np.percentile(scale * column[key], [50, 95, 100]).round(2))
    assert not any(run["faults"] for run in runs)
    assert column["reversed_m"].max() <= 0.5
    return column


def test_rover():
    column = campaign("rover")
    assert column["docked"].sum() >= 99
    assert not column["left_view"].any()


def test_the_image_law_arrives_without_setting_the_approach_angle():
    column = campaign("rover", "dock.law=image")
    assert (column["ending"] == "docked").sum() >= 99
    assert column["docked"].sum() < 50


def test_scout():
    column = campaign("scout")
    print("furthest off centre:", column["off_centre"].max())
    assert (column["docked"] & (column["off_centre"] < CENTRAL_THIRD)).sum() >= 99
