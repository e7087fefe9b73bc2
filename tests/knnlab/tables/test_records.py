"""A long file's measurements are parsed by pandas. That must give what their text gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knnlab import read_new, read_table
from knnlab.options import Reading
from knnlab.tables.formats import read_layout, text
from knnlab.tables.reader import read_with_suspects
from knnlab.tables.source import Source
from tests import DATA

SUFFIXES = (".csv", ".txt", ".data", ".tab", ".tsv")
FILES = sorted(path for path in DATA.rglob("*") if path.suffix in SUFFIXES)
ODD_CELLS = ["", "?", "NA", "-", "inf", "nan", "NAN", "True", "1e3", "1,5", "+2.", " 3.5", "7 cm"]
ODD_CELLS += ['"4.25"', '"a,b"', '12"', "1_0", "0x1F", "１.５", "1e999", "合计"]


def outcome(path, long_file, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "LONG_FILE", long_file)
        try:
            table, suspects = read_with_suspects(path, Reading(**options))
        except ValueError as error:
            return str(error)
    frames = (table.data, table.target.to_frame(), *suspects.values.values())
    cells = [frame.astype(object).where(frame.notna(), None).to_dict() for frame in frames]
    return cells, table.descriptions, table.unlabelled, replace(table.layout, frame=None)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_both_readers_agree_on_the_sample_files(path):
    assert outcome(path, 0) == outcome(path, np.inf)


@given(
    seed=st.integers(0, 999),
    separator=st.sampled_from([",", ";", "\t", "  ", "，"]),
    spelling=st.sampled_from(["{:.2f}", "{:.3f}", "{!r}", "{:.18e}", '"{:.4f}"']),
    odd=st.lists(st.tuples(st.integers(0, 259), st.integers(0, 3), st.sampled_from(ODD_CELLS))),
    aside=st.sampled_from([None, "", "# a note", "header", "sums"]),
)
def test_both_readers_agree(tmp_path_factory, seed, separator, spelling, odd, aside):
    rng = np.random.default_rng(seed)
    numbers, header = rng.normal(20, 9, (260, 2)), ["a", "b", "count", "class"]
    rows = [
        [*map(spelling.format, pair), f"{rng.integers(20):02}", "xy"[i % 2]]
        for i, pair in enumerate(numbers.tolist())
    ]
    for row, column, cell in odd[:2]:
        rows[row][column] = cell
    if aside == "sums":
        rows.append([*map(spelling.format, numbers.sum(axis=0).tolist()), "", ""])
    elif aside is not None:
        rows.insert(230, header if aside == "header" else [aside])
    path = tmp_path_factory.getbasetemp() / "long.csv"
    path.write_text("".join(separator.join(row) + "\n" for row in [header, *rows]), "utf-8")
    assert outcome(path, 0) == outcome(path, np.inf)


@pytest.fixture
def measurements(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 4))).add_prefix("x")
    table.assign(code="007", label=["a", "b"] * 2000).to_csv(tmp_path / "long.csv", index=False)
    return tmp_path / "long.csv", table


def test_only_measurements_are_parsed_and_to_the_last_bit(measurements):
    path, table = measurements
    frame = read_layout(Source(path)).frame
    assert frame.iloc[:, :4].to_numpy().tobytes() == table.to_numpy().tobytes()
    assert frame.code.iloc[0] == "007"


def test_a_second_file_keeps_its_spelling(measurements):
    path, _ = measurements
    assert (read_new(path, read_table(path, "label")).layout.frame.dtypes == "object").all()


def test_a_wide_row_past_the_limit_is_refused(tmp_path):
    (tmp_path / "wide.csv").write_text(("1.5," * 10_001 + "a\n") * 8)
    with pytest.raises(ValueError, match="limit of 10,000 columns"):
        read_with_suspects(tmp_path / "wide.csv", Reading())


@pytest.mark.parametrize(
    ("last", "skipped"), [(["Average"] * 2, []), (["Good", "Average"], [9001])]
)
def test_a_rare_class_with_the_name_of_a_statistic_is_data(tmp_path, last, skipped):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(9000, 3))).add_prefix("x")
    table.insert(0, "class", ["Good", "Poor"] * 4499 + last)
    table.to_csv(tmp_path / "long.csv", index=False)
    assert read_with_suspects(tmp_path / "long.csv", Reading())[0].skipped == skipped
