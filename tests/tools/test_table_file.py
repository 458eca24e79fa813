import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.config.errors import InputError
from gazed.tools.table_file import Table

STYLES = [(",", ".", ""), (";", ",", ""), ("\t", ",", "."), (" ", ".", ""), ("|", ".", ","), (";", ".", "'")]


def read(folder, text):
    (path := folder / "table.csv").write_bytes(text.encode())
    table = Table(path)
    return table.headings, table.read(table.numeric_columns)[1]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from(STYLES),
    st.sampled_from(["", "Run 7\n\n", "# a, b; c\n", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.booleans(),
)
def test_any_style_gives_the_numbers(tmp_path_factory, seed, style, title, newline, is_named):
    random, (separator, decimal, thousands) = np.random.default_rng(seed), style
    shape = random.integers(4, 9), random.integers(3, 6)
    values = (random.normal(size=shape) * 10.0 ** random.integers(0, 8, shape)).round(2)
    marks = str.maketrans({".": decimal, ",": thousands})
    names = [f"c{n}" for n in range(shape[1])]
    rows = [names] * is_named + [[f"{value:,.2f}".translate(marks) for value in row] for row in values]
    headings, found = read(tmp_path_factory.mktemp("t"), title + newline.join(map(separator.join, rows)))
    assert found.tolist() == values.tolist() and (headings == names or not is_named)


@pytest.mark.parametrize("text", ['a,b\n"1,250",3\n7,4', "a;b\n1.250;0,5\n7;4", "a;b\n1,250;0\n1,250.5;4"])
def test_a_mark_that_may_part_thousands_is_not_guessed(tmp_path, text):
    with pytest.raises(InputError, match=r"line 2: a is '1.250', which is ambiguous"):
        read(tmp_path, text)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.text('01.,;e-"#% \t\nab\0', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    try:
        assert np.isfinite(read(tmp_path_factory.mktemp("t"), text)[1]).all()
    except InputError as error:
        assert "table.csv" in str(error)
