"""Files that are easy to get wrong, each with its right result."""

import json

import numpy as np
import pandas as pd
import pytest

from knnlab import read_new, read_table
from knnlab.cli import main
from knnlab.system.errors import InputError
from knnlab.system.timing import peak_megabytes
from tests import DATA

AWKWARD = DATA / "awkward"
READINGS = {  # label, rows, features, classes
    "label_first_numbers.data": ("column 1", 30, 3, 3),
    "one_hot_label.data": ("column 6..column 9", 60, 5, 4),
    "many_candidates.csv": ("class", 30, 10, 3),
    "first_row_like_header.csv": ("cls", 60, 3, 2),
    "count_line.csv": ("column 5", 30, 4, 3),
    "count_line_wide.csv": ("column 9", 30, 8, 3),
    "header_omits_label.csv": ("column 1", 30, 3, 3),
    "orange_three_rows.tab": ("tree", 30, 3, 3),
    "footer_rows.csv": ("cls", 120, 2, 2),
    "income_first.csv": ("cls", 120, 3, 2),
    "pressure.csv": ("cls", 120, 3, 2),
    "revenue.csv": ("cls", 120, 3, 2),
    "big5.csv": ("樹種", 30, 3, 3),
    "cp1252.csv": ("Baum", 30, 3, 3),
    "short.arff": ("tree", 30, 2, 3),
    "plain.arff": ("tree", 30, 4, 3),
    "keel.dat": ("tree", 30, 3, 3),
    "libsvm_dense.txt": ("label", 30, 4, 2),
    "libsvm_sparse.txt": ("label", 30, 4, 2),
    "matlab.mat": ("label", 30, 3, 3),
    "far_cell.xlsx": ("y", 60, 3, 2),
    "far_cell_other_sheet.xlsx": ("y", 60, 3, 2),
}


def read(name, *args, **options):
    return read_table(AWKWARD / name, *args, **options)


@pytest.mark.parametrize("name", READINGS)
def test_reading(name):
    table = read(name)
    assert (table.label, *table.data.shape, len(table.classes)) == READINGS[name]
    assert not table.data.isna().any(axis=None)


def test_values():
    assert read("suffix_wan.csv").data["播放量"].tolist()[:2] == [3841, 802000]
    assert read("suffix_k.csv").data.followers.tolist()[:2] == [971, 3000]
    assert read("trailing_minus.csv", "kind").data.weight.tolist()[:2] == [-0.6, 0.2]
    assert read("cp1252.csv").features == ["Länge", "Höhe", "Blüte"]
    assert read("libsvm_sparse.txt").data.iloc[0].tolist() == [0, 5.18, 6.21, 5.57]
    assert len(read("first_row_like_header.csv", header=True).data) == 60


@pytest.mark.parametrize(
    ("name", "message", "options", "rows"),
    [
        ("label_first.data", "label = 1; .*'column 1', 'column 4'", {"label": 1}, 30),
        ("class_named_NA.csv", "na = 'value'", {"na": "value"}, 120),
        ("class_named_NA.csv", "na = 'missing'", {"na": "missing"}, 84),
    ],
)
def test_even_evidence_stops_with_the_way_out(name, message, options, rows):
    with pytest.raises(InputError, match=message):
        read(name)
    assert len(read(name, **options).data) == rows


def test_a_stray_quote_loses_no_row():
    with pytest.raises(InputError, match="row 12 opens a quotation mark"):
        read("stray_quotes.csv")


def test_one_indicator_as_the_label_loses_its_siblings():
    assert read("one_hot_label.data", 9).data.shape == (60, 5)
    assert len(read("one_hot_label.data", "6..9").classes) == 4


def test_a_far_cell_costs_no_memory():
    assert peak_megabytes(lambda: read("far_cell.xlsx")) < 50


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("label_twin.csv", {"tree_code": "recodes label"}),
        ("visits.csv", {"patient_id": "group"}),
        ("timestamp.csv", {"timestamp": "row order"}),
        ("patient_number.csv", {"Patient": "row order"}),
        ("oversampled.csv", {}),
        ("oversampled_jittered.csv", {}),
    ],
)
def test_noise_scores_chance(name, left_out, capsys):
    assert main(["evaluate", str(AWKWARD / name), "--json"]) == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    assert found["left_out"] == left_out
    assert all(repr(column) in printed.err for column in left_out)
    assert found["accuracy"] < 0.66


def test_an_unnamed_identifier():
    assert read("unnamed_id.csv").left_out == {"column 2": "identifier"}


def test_rare_ill_rows_are_found(tmp_path, capsys):
    path, out = str(AWKWARD / "imbalanced.csv"), tmp_path / "out.csv"
    assert main(["predict", path, path, "--out", str(out)]) == 0
    assert "recall: 'ill" in capsys.readouterr().out.replace("'well", "'ill")
    assert (pd.read_csv(out).query("y == 'ill'").predicted == "ill").mean() > 0.6


@pytest.mark.parametrize(
    ("name", "column", "values"),
    [("ticks", "c", [1, 1, 1, 0]), ("german", "v", [21400, 59300]), ("wan", "v", [214000, 593000])],
)
def test_new_rows_are_read_as_training_rows_were(name, column, values):
    new = read_new(AWKWARD / f"{name}_new.csv", read(f"{name}_train.csv"))
    assert new.data[column].tolist()[: len(values)] == values


@pytest.mark.parametrize(
    ("name", "message"),
    [("percent", "column 'v'.* in %"), ("index", "first column numbers the rows")],
)
def test_new_rows_that_could_mean_two_things(name, message):
    with pytest.raises(InputError, match=message):
        read_new(AWKWARD / f"{name}_new.csv", read(f"{name}_train.csv"))


RNG = np.random.default_rng(0)
SORTED = np.repeat(["a", "b"], 100)
SIDE = np.repeat([0, 1], 100)
NOISE = pd.DataFrame(RNG.normal(size=(200, 2)).round(3), columns=["u", "v"])


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="train.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (RNG.exponential(30, 200).cumsum().round(1), "row order"),
        (-RNG.integers(2, 9, 200).cumsum(), "row order"),
        (np.arange(200) // 25 * 7, "row order"),
        (SIDE * 2.5 + 1, "recodes label"),
        (np.where(SIDE, "良", "恶"), "recodes label"),
        ([f"P{i // 4}" for i in range(200)], "group"),
        (RNG.permutation(9000)[:40].repeat(5), "group"),
        (np.arange(200) // 5, "group"),
        ([f"v{i}" for i in RNG.integers(6, size=200) * 2 + SIDE], None),  # a telling category
        ((SIDE * 9 + RNG.normal(size=200)).round(2), None),  # a strong feature
        (np.sort(RNG.normal(50, 9, 200)).round(3), None),  # sorted by it, and cut in two
        (np.sort(RNG.integers(18, 70, 200)), None),
        (SIDE * 900 + RNG.permutation(800)[:200] + 100_000, None),
    ],
)
def test_leaks_are_found_without_a_telling_name(saved, values, reason):
    table = read_table(saved(NOISE.assign(w=values, y=SORTED)), "y")
    assert table.left_out.get("w") == reason
    assert "w" in read_table(saved(NOISE.assign(w=values, y=SORTED)), "y", features="u,w").features


def test_dummies_of_the_label_go_but_one_perfect_feature_stays(saved):
    y = pd.Series(RNG.choice(list("abcd"), 200), name="y")
    dummies = pd.get_dummies(y, dtype=int)
    assert read_table(saved(pd.concat([NOISE, dummies, y], axis=1))).features == ["u", "v"]
    assert read_table(saved(pd.concat([NOISE, dummies.a, y], axis=1))).features == ["u", "v", "a"]


TRAIN = NOISE.assign(
    w=RNG.normal(170, 9, 200), c=np.where(SIDE ^ (NOISE.u > 1), "red", "Blue"), y=SORTED
)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": TRAIN.w / 100}, "column 'w' runs from"),
        ({"w": TRAIN.w * 10}, "column 'w' runs from"),
        ({"c": "红"}, "column 'c' holds only values that TRAIN lacks"),
        ({"c": None}, "column 'c' matters, and is empty"),
    ],
)
def test_new_rows_unlike_the_training_rows(saved, change, message):
    with pytest.raises(InputError, match=message):
        read_new(saved(TRAIN.assign(**change), "new.csv"), read_table(saved(TRAIN)))


def test_new_rows_in_another_case_or_width(saved):
    table = read_table(saved(TRAIN))
    other = TRAIN.assign(c=TRAIN.c.map({"red": "RED", "Blue": "ｂｌｕｅ"}), y=TRAIN.y + ".")
    new = read_new(saved(other.rename(columns=str.upper), "new.csv"), table, encoding="utf-8")
    assert (new.data.c.tolist(), new.target.tolist()) == (TRAIN.c.tolist(), TRAIN.y.tolist())
