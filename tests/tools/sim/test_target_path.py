import numpy as np
import pytest

from gazed.config.errors import InputError
from gazed.tools.sim.camera.target_path import read_path

CLEAN = "time,x,y,z\n0,5,-1,1\n1,5,0,1\n2,5,1,1\n"


def path_of(tmp_path, text):
    (tmp_path / "path.csv").write_bytes(text.encode())
    return read_path(tmp_path / "path.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffA walk\r\n\r\n" + CLEAN.upper().replace(",", ";").replace("\n", "\r\n"),
        CLEAN.partition("\n")[2],
        "id,z (cm),y_m,x [m],t (ms)\n1,100,-1,5,7000\n1,100,0,5,8000\n1,100,1,5,9000\n",
    ],
)
def test_it_plays_there_and_back(tmp_path, text):
    expected = [[5, -1, 1], [5, 0, 1], [5, 1, 1], [5, -1, 1]]
    assert path_of(tmp_path, text).at(np.array([-1, 1.25, 2.5, 5])) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("z", "height"), "column named z"),
        (CLEAN.replace("\n2,", "\n1,"), "line 4: time does not increase"),
        (CLEAN.replace("5,0,1", "0,0,0"), "line 3: the target must stay"),
        (CLEAN.replace("5,0,1", "5000,0,1"), "m/s"),
        ("time,x,y,z\n0,5,0,1\n", "two rows"),
    ],
)
def test_a_bad_path_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        path_of(tmp_path, text)
