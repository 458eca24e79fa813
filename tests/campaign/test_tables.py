"""The two tables name tests. A test that is renamed or removed must not leave a hole in them."""

import tomllib
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize(("table", "names"), [("field_faults", slice(None)), ("mutants", slice(2, 3))])
def test_every_named_test_exists(table, names):
    for rows in tomllib.loads((HERE / f"{table}.toml").read_text()).values():
        for row in rows.values():
            assert row[names]
            for path, name in (test.split("::") for test in row[names]):
                assert f"def {name.partition('[')[0]}(" in (HERE.parent / path).read_text(), (
                    f"update {table}.toml"
                )
