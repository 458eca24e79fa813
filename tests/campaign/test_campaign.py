"""The fault campaign of docs/safety.md. A report's rig, seed and number repeat its trial exactly."""

from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor

import pytest

from support.campaign.kinds import KINDS
from support.campaign.life import STATES, campaign
from support.campaign.robot import RIGS

LIVES = {"rover": 4, "wam": 4, "wam-late": 2}
SLICE_STRIDE = 7


def wrong(reports):
    return [report for report in reports if report["wrongs"]]


def test_every_fault_on_a_rover():
    reports = list(campaign("rover", 1000, lambda number, state, kind: state == "tracking"))
    assert wrong(reports) == []
    assert {report["outcome"] for report in reports} == {"carried on", "held", "cut"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rig", "state", "kind"),
    [
        ("rover", "unfolding", "long stall"),
        ("rover", "unfolding", "encoder jump"),
        ("pantilt-serial", "unfolding", "reordered frame"),
        ("pantilt-serial", "arming", "encoder jump"),
        ("scout", "arming", "long stall"),
        ("pantilt", "unfolding", "reversed motor"),
        ("pantilt-late", "unfolding", "reversed motor"),
        ("pantilt-serial", "unfolding", "encoder freezes"),
        ("wam", "arming", "unstated delay"),
        ("wam-late", "arming", "encoder freezes"),
    ],
)
def test_what_the_campaign_found(rig, state, kind):
    reports = list(campaign(rig, 1000, lambda number, *trial: trial == (state, kind), until=state))
    assert reports
    assert wrong(reports) == []


@pytest.mark.slow
@pytest.mark.parametrize("rig", RIGS)
def test_a_slice(rig):
    reports = list(campaign(rig, 1000, lambda number, state, kind: number % SLICE_STRIDE == 0))
    assert {report["state"] for report in reports} == set(STATES)
    assert wrong(reports) == []


def life(rig, seed):
    reports = list(campaign(rig, seed))
    print(f"{rig}, seed {seed}: {dict(Counter(r['outcome'] for r in reports))}", *wrong(reports), flush=True)
    return reports


@pytest.mark.evidence
@pytest.mark.timeout(0)
def test_the_whole_campaign():
    with ProcessPoolExecutor(2) as pool:
        lives = [pool.submit(life, rig, seed) for rig in RIGS for seed in range(LIVES.get(rig, 1))]
    reports = [report for each in lives for report in each.result()]
    by_kind = defaultdict(list)
    for report in reports:
        by_kind[report["kind"]].append(report)
    for kind, its in by_kind.items():
        slowest_ms = defaultdict(int)
        for r in its:
            slowest_ms[r["role"]] = max(slowest_ms[r["role"]], round(1e3 * (r["undriven_after_s"] or 0)))
        print(
            f"{kind}: {dict(Counter(r['outcome'] for r in its))}; slowest cut in ms {dict(slowest_ms)}; "
            f"top speed {max(r['top_speed'] for r in its):.1f} of the limit; "
            f"{sum(r['drifts_unseen'] for r in its)} drift unseen in a hold; "
            f"slowest stop {max(r['stopped_after_s'] or 0 for r in its):.2f} s"
        )
    print(f"{len(reports)} faults, {len(wrong(reports))} wrongly handled")
    assert len(reports) >= 2000
    assert set(by_kind) == set(KINDS)
    assert wrong(reports) == []
