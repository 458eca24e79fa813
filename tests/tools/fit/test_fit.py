import json
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from gazed.config.load import load_rig
from gazed.tools.cli.main import main
from gazed.tools.fit.arrays import read_arrays
from gazed.tools.fit.regression import fit_arrays
from gazed.tools.fit.scores import score
from support.arms import two_link_arm
from support.recordings import made_up_ticks, write_recording

X, Y = two_link_arm(100)
QUICK = ("--hidden", "1", "--method", "ekf")


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*options, name="data.npz", **arrays):
        if arrays:
            np.savez(name, **arrays) if name.endswith(".npz") else scipy.io.savemat(name, arrays, False)
        code = main(["fit", name, "--json", *options])
        out, err = capsys.readouterr()
        return json.loads(out) if code == 0 else (code, err)

    return run


@pytest.mark.slow
def test_both_methods_learn_an_arm_and_a_sweep_picks_the_network(fit, tmp_path):
    X, Y = two_link_arm(3000)
    result = fit("--hidden", "0,24", X=X, Y=Y)
    nmse = {(each["method"], each["hidden"]): each["nmse"] for each in result["fits"]}
    assert max(nmse["ekf", 24], nmse["batch", 24]) < min(0.03, nmse["ekf", 0] / 5)
    assert (result["method"], result["hidden"], result["held_out_rows"]) == ("both", 24, 600)
    assert result["nmse"] == pytest.approx(result["mse"] / Y[2400:].var(0).mean())
    assert (tmp_path / "data-fit.png").read_bytes().startswith(b"\x89PNG")


def test_held_out_targets_and_later_inputs_change_no_prediction():
    later_X, later_Y = X.copy(), Y.copy()
    later_X[90:], later_Y[80:] = 7.0, 1e6
    first, second = (
        fit_arrays(*data, 80, ["batch"], [2], print).chosen for data in ((X, Y), (later_X, later_Y))
    )
    assert np.array_equal(first.predictions[:90], second.predictions[:90])


def test_files_as_people_save_them_give_the_same_result(fit):
    expected = fit(*QUICK, X=X, Y=Y[:, :1])["nmse"]
    assert fit(*QUICK, name="a.MAT", X=X, Y=Y[:, 0], note="run 3")["nmse"] == expected
    assert fit(*QUICK, x=np.asfortranarray(X).astype(">f8"), y=Y[:, 0])["nmse"] == expected
    assert fit(*QUICK, X=X.T, Y=Y[:, 0])["nmse"] == fit(*QUICK, X=X.T, Y=Y.T[:1])["nmse"] == expected
    table = np.hstack([X, Y[:, :1]])
    for name in ("b.mat", "b.npz"):
        assert fit(*QUICK, "--outputs", "1", name=name, part=table[:9], run=table)["nmse"] == expected
    assert fit(*QUICK, X=X * 1e3, Y=Y[:, 0] * 1e-6)["nmse"] == pytest.approx(expected, rel=1e-3)


def test_constant_and_repeated_columns_are_harmless(fit):
    inputs = np.hstack([X, X[:, :1], np.full((100, 1), 0.1)])
    result = fit("--hidden", "1", X=inputs, Y=np.stack([2 * X[:, 0] + 1, np.full(100, 0.3)], 1))
    assert all(each["nmse"] < 1e-6 for each in result["fits"])
    assert result["r2_per_output"][1] is None


def test_a_few_glitches_in_the_training_rows_do_not_spoil_the_fit(fit):
    inputs = np.random.default_rng(0).normal(size=(2000, 3))
    targets = inputs.sum(1)
    inputs[300, 1], targets[[100, 900]] = -1e6, 1e6
    assert fit(*QUICK, X=inputs, Y=targets)["nmse"] < 0.01


def test_inputs_that_do_not_matter_are_dropped_from_the_tanh_layer(fit):
    inputs = np.random.default_rng(0).normal(size=(400, 20))
    targets = inputs[:, 0] + np.cos(inputs[:, 1]) + np.random.default_rng(1).normal(0, 0.05, 400)
    assert fit("--method", "batch", X=inputs, Y=targets)["nmse"] < 0.003


@pytest.mark.parametrize(
    "arrays, cause", [({"X": X, "Y": Y}, "leave out --outputs"), ({"run": Y}, "leaves no input")]
)
def test_outputs_must_split_one_table(fit, arrays, cause):
    code, message = fit("--outputs", "2", **arrays)
    assert code == 2 and cause in message


def test_without_a_holdout_the_training_rows_are_scored(fit):
    result = fit(*QUICK, "--holdout", "0", X=X, Y=Y)
    assert result["held_out_rows"] == 0 and result["r2"] > 0.9


@pytest.mark.parametrize(
    "arrays, cause",
    [
        ({"X_train": X, "Y_train": Y}, "it has 'X_train', 'Y_train'"),
        ({"X": X.T, "Y": Y}, "one row per sample"),
        ({"X": X, "Y": np.where(np.arange(100)[:, None] == 42, np.nan, Y)}, "Y[42, 0] is nan"),
        ({"X": X * 1j, "Y": Y}, "real numbers"),
        ({"X": X.astype(object), "Y": Y}, "plain numeric arrays"),
        ({"X": X[:5], "Y": Y[:5]}, "bring more rows"),
        ({"X": X[:0], "Y": Y[:0]}, "one row per sample"),
        ({"X": np.zeros((20, 201)), "Y": Y[:20]}, "limit is 200"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(fit, arrays, cause):
    code, message = fit(**arrays)
    assert code == 2 and cause in message


@pytest.mark.parametrize("name", ["data.npz", "data.mat"])
@pytest.mark.parametrize("length", [0, 3, 130, 700])
def test_a_truncated_file_is_refused(fit, tmp_path, name, length):
    np.savez(name, X=X, Y=Y) if name.endswith(".npz") else scipy.io.savemat(name, {"X": X, "Y": Y})
    os.truncate(name, length)
    code, message = fit(name=name)
    assert code == 2 and name in message


def test_the_plot_never_replaces_the_data(fit, tmp_path):
    assert fit("--plot", "data.npz", X=X, Y=Y)[0] == 2
    assert np.array_equal(np.load(tmp_path / "data.npz")["X"], X)


@pytest.mark.evidence
def test_defaults_on_the_real_wam_recording(fit):
    """GAZED_WAM_DATA is the path of ias_real_barrett_data.mat, whose test rows are every fifth of the run."""
    if not (path := os.environ.get("GAZED_WAM_DATA")):
        pytest.skip("GAZED_WAM_DATA is not set")
    data = scipy.io.loadmat(path)
    places = np.arange(len(data["X_test"])) * 4
    result = fit(**{name: np.insert(data[f"{name}_train"], places, data[f"{name}_test"], 0) for name in "XY"})
    print({each["method"]: each["nmse"] for each in result["fits"]})
    assert result["nmse"] <= 0.05


@pytest.mark.evidence
@pytest.mark.timeout(1800)
def test_defaults_beat_linear_regression_on_other_arms(fit):
    """GAZED_ARM_DATA is a folder of .npz files with X and Y."""
    if not (folder := os.environ.get("GAZED_ARM_DATA")):
        pytest.skip("GAZED_ARM_DATA is not set")
    nmse = {}
    for path in sorted(Path(folder).glob("*.npz")):
        result, (X, Y) = fit(name=str(path)), read_arrays(path)
        rows, affine = result["training_rows"], np.hstack([X, np.ones((len(X), 1))])
        linear = affine[rows:] @ np.linalg.lstsq(affine[:rows], Y[:rows])[0]
        nmse[path.stem] = score(Y[rows:], linear)["nmse"], *(each["nmse"] for each in result["fits"])
    print("linear, ekf, batch and both:", *nmse.items(), sep="\n")
    assert nmse and all(both < linear for linear, *_, both in nmse.values())


ROWS = [",".join(map(repr, row)) for row in np.hstack([X, Y]).tolist()]
NAMES = ",".join([*(f"x{n}" for n in range(X.shape[1])), "y1 (N m)", "Y2"])
TABLES = {
    "named": "\n".join([NAMES, *ROWS]),
    "bare": "\n".join(ROWS),
    "titled": "\n".join(["Run 3", "", *ROWS]),
    "european": "\r\n".join(["\ufeffArm", NAMES, *ROWS]).replace(",", ";").replace(".", ","),
    "numpy": "\n".join(["# by savetxt", *ROWS]).replace(",", " "),
    "pandas": "\n".join(f"{n - 1 if n else ''},{row}" for n, row in enumerate(["0,1,2,3,4,5,6,7", *ROWS])),
    "labelled": "\n".join([f"run,{NAMES}", *(f"first,{row}" for row in ROWS), "Total" + ",9" * 8]),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_csv_gives_the_arrays(tmp_path, name):
    (path := tmp_path / "arm.CSV").write_bytes(TABLES[name].encode())
    for outputs in [2] + [None] * ("x0" in TABLES[name]):
        assert all(map(np.array_equal, read_arrays(path, outputs), (X, Y)))


def test_a_csv_is_fitted_and_a_bad_one_names_the_line(fit):
    Path("a.csv").write_text(TABLES["bare"])
    assert fit(*QUICK, "--outputs", "2", name="a.csv")["nmse"] == fit(*QUICK, X=X, Y=Y)["nmse"]
    assert "--outputs" in fit(name="a.csv")[1]
    Path("a.csv").write_text(TABLES["named"].replace(repr(float(X[4, 1])), ""))
    assert "line 6: x1 is empty" in fit(name="a.csv")[1]


def test_a_recording_of_joints_that_take_speeds_is_refused_with_the_reason(tmp_path, capsys):
    path = write_recording(tmp_path / "a.mcap", load_rig("pantilt-speed"), [made_up_ticks(1, 50)])
    assert main(["fit", str(path)]) == 2
    assert "take speeds" in capsys.readouterr().err
