import json

import pytest

from gazed.tools.cli.main import main
from gazed.tools.research.papers import feedforward


def rows_by_name(rows):
    return {name: figures for name, *figures in rows}


def test_the_ekf_keeps_up_with_batch_training_where_momentum_fails(capsys):
    assert main(["papers", "training", "--json"]) == 0
    rows = rows_by_name(json.loads(capsys.readouterr().out)["training"]["rows"])
    batch, momentum, ekf, _ = rows["one move, in order"]
    assert batch > 0.98 and momentum < ekf
    assert min(rows["one move, shuffled"][:3]) > 0.9


@pytest.mark.slow
def test_feedback_error_learning_tracks_better_than_pd():
    rows = rows_by_name(feedforward.compare(range(1), duration_s=30.0).rows)
    assert rows["pd"][1] < rows["fel"][1] < rows["predictive"][1]


@pytest.mark.evidence
@pytest.mark.timeout(1800)
def test_all_comparisons(capsys):
    assert main(["papers", "--json", "--seeds", "10"]) == 0
    document = json.loads(capsys.readouterr().out)
    print(json.dumps(document, indent=1))
    wheels = rows_by_name(document["wheels"]["rows"])
    assert wheels["inverse-optimal"][-1] < min(wheels["backstepping"][-1], wheels["super-twisting"][-1])
