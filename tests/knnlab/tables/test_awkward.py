"""Files that are easy to get wrong, each with its right result."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from knnlab import read_new, read_table
from knnlab.cli import main
from knnlab.system.errors import InputError
from knnlab.system.timing import peak_megabytes
from knnlab.tables.newrows import row_notes
from tests import DATA

pytestmark = pytest.mark.slow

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
    "comment_line.csv": ("column 4", 40, 3, 2),
    "datetime_eu.csv": ("class", 40, 2, 2),
    "datetime_us.csv": ("class", 40, 2, 2),
    "drive_4wd.csv": ("class", 40, 2, 2),
    "shop_4s.csv": ("类别", 40, 3, 2),
    "probes.csv": ("Tissue", 40, 6, 2),
    "row_id_dot.csv": ("class", 40, 2, 2),
    "short.arff": ("tree", 30, 2, 3),
    "plain.arff": ("tree", 30, 4, 3),
    "keel.dat": ("tree", 30, 3, 3),
    "libsvm_dense.txt": ("label", 30, 4, 2),
    "libsvm_sparse.txt": ("label", 30, 4, 2),
    "matlab.mat": ("label", 30, 3, 3),
    "far_cell.xlsx": ("y", 60, 3, 2),
    "far_cell_other_sheet.xlsx": ("y", 60, 3, 2),
    "remarks_last.csv": ("class", 24, 3, 2),
    "sample_code.data": ("column 8", 300, 6, 2),
    "struct.mat": ("label", 60, 4, 3),
    "v4.mat": ("label", 60, 4, 3),
    "v73_cell_binary_feature.mat": ("label", 60, 5, 3),
    "tabs.arff": ("class", 60, 4, 3),
    "inline_comment.arff": ("class", 60, 4, 3),
    "weights.arff": ("class", 60, 4, 3),
    "oneline.tab": ("iris", 60, 2, 3),
    "exp_label.svm": ("label", 60, 4, 3),
    "turned_photos.zip": ("label", 12, 800, 2),
    "mileage.txt": ("column 4", 400, 3, 3),
    "mileage_weak.txt": ("column 4", 400, 3, 3),
    "blank_header.csv": ("label", 200, 4, 2),
    "counter.csv": ("类别", 125, 2, 3),
    "bits_one_hot.data": ("column 37..column 40", 120, 36, 4),
    "workspace.mat": ("label", 60, 4, 3),
    "orange_blank_types.tab": ("kind", 60, 2, 2),
    "orange_escaped.tab": ("kind", 60, 2, 2),
    "orange_lists.tab": ("kind", 60, 3, 2),
    "orange_n.tab": ("kind", 60, 2, 2),
    "orange_string.tab": ("kind", 60, 2, 2),
}


def read(name, *args, **options):
    if "v73" in name:
        pytest.importorskip("h5py")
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
    assert read("cp1252.csv", encoding="cp1252").features == ["Länge", "Höhe", "Blüte"]
    assert read("libsvm_sparse.txt").data.iloc[0].tolist() == [0, 5.18, 6.21, 5.57]
    assert len(read("first_row_like_header.csv", header=True).data) == 60
    assert {"Curaçao", "Réunion"} <= set(read("western.csv").data.place)
    assert read("exponent.csv").data.a.iloc[0] == 9.714e21
    assert read("counter.csv").left_out == {"序号": "identifier"}
    assert "Generation" in read("sorted_ordinal.csv", "Rare").features
    assert read("escaped_name.arff").features[0] == "it's a"
    assert read("oneline.tab").features == ["a", "b"]
    assert read("weights.arff").left_out == {"row weight": "ignored"}
    assert read("turned_photos.zip").image_shape == (40, 20)
    assert (read("white_on_clear.zip").data.std(axis=1) > 50).all()


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("gbk_short_names.csv", {"正常", "异常"}),
        ("savetxt.txt", {1, 2}),
        ("gbk_cat_dog.csv", {"猫", "狗"}),
        ("utf8_cyrillic.csv", {"да", "нет"}),
        ("gbk_images.zip", {"猫", "狗"}),
        ("mac_images.zip", {"猫", "狗"}),
        ("backslash.zip", {"setosa", "versicolor", "virginica"}),
        ("v73_cell_binary_feature.mat", {"setosa", "versicolor", "virginica"}),
        ("v73_char.mat", {"M", "R", "X"}),
    ],
)
def test_classes_are_spelt_right(name, classes):
    assert set(read(name).classes) == classes


def test_a_table_in_a_zip_is_picked_by_its_chinese_name():
    with pytest.raises(InputError, match=r"holds '训练集\.csv', '测试集\.csv'"):
        read("gbk_tables.zip")
    assert len(read("gbk_tables.zip", sheet="训练集.csv").data) == 60


def evaluated(name, capsys, *options):
    assert main(["evaluate", str(AWKWARD / name), "--json", *options]) == 0
    printed = capsys.readouterr()
    return json.loads(printed.out), printed.err


@pytest.mark.compatibility
@pytest.mark.parametrize(
    ("name", "options", "least"),
    [
        ("hour.csv", [], 0.97),
        ("region_id.csv", [], 0.84),
        ("signal.csv", [], 0.97),
        ("not_copies.csv", [], 0.97),
        ("sample_code.data", ["--k", "3", "--scale", "none"], 0.98),
        ("food_sorted.csv", ["--keep", "ingredient"], 0.97),
        ("reaction.csv", ["--keep", "reaction_time"], 0.97),
        ("utm.csv", ["--keep", "easting,northing"], 0.9),
        ("subtype.csv", ["--label", "kind", "--features", "mass,width"], 0.97),
        ("subtype.csv", ["--label", "kind", "--ignore", "kind_subtype"], 0.97),
        ("animal.csv", ["--keep", "animal"], 0.97),
        ("employee.csv", ["--keep", "employee"], 0.97),
        ("blood_pressure.csv", ["--keep", "血压"], 0.97),
    ],
)
def test_honest_columns_are_used(name, options, least, capsys):
    found, _ = evaluated(name, capsys, *options)
    assert (found["accuracy"] > least, found["copies"], found["group"]) == (True, 0, None)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("food_sorted.csv", "ingredient"),
        ("reaction.csv", "reaction_time"),
        ("utm.csv", "easting"),
        ("tiny.csv", "hours"),
        ("timestamp.csv", "timestamp"),
        ("animal.csv", "animal"),
        ("employee.csv", "employee"),
        ("blood_pressure.csv", "血压"),
        ("recordings.csv", "name"),
        ("people_shuffled.csv", "name"),
        ("speakers.csv", "speaker"),
        ("subjects_codes.csv", "subject"),
        ("subjects_numbers_shuffled.csv", "subject"),
    ],
)
def test_a_suspect_that_the_table_needs_is_asked_about(name, column, capsys):
    assert main(["evaluate", str(AWKWARD / name)]) == 1
    question = capsys.readouterr().err
    assert re.search(
        rf"'{column}' looks like .* scores \d\.\d\d with it, and 0\.\d\d without", question
    )
    assert all(re.search(f"--{flag}.{column}", question) for flag in ("keep", "ignore", "group"))


def test_a_column_that_gives_the_label_alone_is_kept_and_named(capsys):
    found, _ = evaluated("sign_leak.csv", capsys, "--k", "3")
    assert (found["left_out"], list(found["decisive"])) == ({}, ["change"])
    assert evaluated("region_id.csv", capsys, "--k", "3")[0]["decisive"] == {}
    assert evaluated("pasted_twice.csv", capsys, "--k", "3")[0]["decisive"] == {}


@pytest.mark.parametrize("name", ["recordings.csv", "people_shuffled.csv"])
def test_subjects_that_are_grouped_score_chance(name, capsys):
    found, said = evaluated(name, capsys, "--group", "name", "--k", "1")
    assert (found["accuracy"] < 0.66, "--no-group" in said) == (True, True)


def test_text_with_several_numbers_is_kept_as_those(tmp_path):
    table = read("blood_pressure.csv", keep="血压")
    assert table.data.iloc[0, 3:].to_dict() == {"血压 (1)": 105, "血压 (2)": 86}
    (new := tmp_path / "new.csv").write_text("a,b,c,血压\n0,0,0,120 / 80\n0,0,0,\n", "utf-8")
    np.testing.assert_array_equal(read_new(new, table).data.iloc[:, 3:], [[120, 80], [np.nan] * 2])
    new.write_text("a,b,c,血压\n0,0,0,120\n", "utf-8")
    with pytest.raises(InputError, match="'120' should hold 2 numbers"):
        read_new(new, table)


def test_the_likeliest_label_is_offered_first():
    with pytest.raises(InputError, match="one of these:\n  label = 'subscribe'"):
        read("label_menu.csv")


@pytest.mark.parametrize("name", ["big5.csv", "gbk_rare.csv"])
def test_a_doubtful_guess_of_the_encoding_stops(name, capsys):
    assert main(["evaluate", str(AWKWARD / name)]) == 1
    assert re.search("--encoding gbk .* --encoding cp1252", capsys.readouterr().err)


def test_the_encoding_that_is_then_given_is_used():
    assert read("big5.csv", encoding="big5").label == "樹種"
    assert set(read("gbk_rare.csv", encoding="gbk").classes) == {"男", "女"}


def test_an_encoding_that_was_only_guessed_is_named():
    with pytest.warns(UserWarning, match="encoding was guessed"):
        read("western.csv")


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-8-sig", "utf-16"])
def test_a_second_file_tries_the_first_ones_encoding(encoding, tmp_path):
    (new := tmp_path / "new.csv").write_text((AWKWARD / "gbk_new.csv").read_text("gbk"), encoding)
    assert set(read_new(new, read("gbk_train.csv", ignore="name")).data.sex) == {"男", "女"}


def test_null_can_be_a_class():
    with pytest.warns(UserWarning, match='set aside the rows 2, .* na="value"'):
        assert len(read("null_class.csv").unlabelled) == 14
    assert set(read("null_class.csv", na="value").classes) == {"null", "gain", "loss"}


@pytest.mark.parametrize("name", ["王喆", "李玥", "张堃", "阿依·古丽"])
def test_a_rare_character_in_a_gbk_table(name, saved):
    people = ["张三", "李四", "王五", name] * 5
    frame = pd.DataFrame({"联系人": people, "身高": range(160, 180), "类别": ["男", "女"] * 10})
    (path := saved(frame)).write_text(frame.to_csv(index=False), "gbk")
    assert read_table(path, "类别", features="联系人").data["联系人"].tolist() == people


def test_a_label_that_was_assumed_is_said_to_be(capsys):
    _, said = evaluated("label_first.arff", capsys, "--k", "3")
    assert "assumed to be the last column, 'f5'; --label can pick 'diagnosis'" in said
    assert "assumed" not in evaluated("tabs.arff", capsys, "--k", "3")[1]
    assert "assumed" not in evaluated("label_first.arff", capsys, "--k", "3", "--label", "1")[1]


def test_an_unusual_row_gets_a_class_and_a_note(tmp_path):
    files = [str(AWKWARD / f"amounts_{part}.csv") for part in ("train", "new")]
    out = tmp_path / "out.csv"
    assert main(["predict", *files, "--k", "5", "--out", str(out)]) == 0
    row = pd.read_csv(out).iloc[0]
    assert row.predicted in ("ok", "fraud")
    assert re.fullmatch(r"amount 2500 is far outside .*; city 'Madrid' is not in TRAIN", row.note)


@pytest.mark.parametrize(
    ("name", "message", "options", "rows"),
    [
        ("label_first.data", "(?s)label = 1 for 'column 1'.*label = 4 for", {"label": 1}, 30),
        ("wrong_hint.csv", "(?s)label = 1 .* 'P2'.*label = 5 .* '1', '2'", {"label": 5}, 200),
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


@pytest.mark.compatibility
@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("label_twin.csv", {"tree_code": "recodes label"}),
        ("visits.csv", {"patient_id": "group"}),
        ("timestamp.csv", {"timestamp": "ignored"}),
        ("patient_number.csv", {"Patient": "identifier"}),
        ("oversampled.csv", {}),
        ("oversampled_jittered.csv", {}),
    ],
)
def test_noise_scores_chance(name, left_out, capsys):
    ignored = [f"--ignore={column}" for column in left_out if left_out[column] == "ignored"]
    found, said = evaluated(name, capsys, *ignored)
    assert found["left_out"] == left_out
    assert all(repr(column) in said for column in left_out)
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
        (
            {"c": TRAIN.c.map({"red": "红", "Blue": "蓝"})},
            "column 'c' holds only values that TRAIN lacks",
        ),
        ({"c": None}, "column 'c' matters, and is empty"),
    ],
)
def test_new_rows_unlike_the_training_rows(saved, change, message):
    with pytest.raises(InputError, match=message):
        read_new(saved(TRAIN.assign(**change), "new.csv"), read_table(saved(TRAIN)))


@pytest.mark.parametrize(
    ("new", "noted"),
    [
        (TRAIN.assign(w=TRAIN.w * 10)[:9], 9),
        (TRAIN.assign(c="green"), 200),
        (TRAIN.assign(w=TRAIN.w.mask(TRAIN.index < 3, 1e9)), 3),
        (TRAIN.assign(w=TRAIN.w + 3), 0),
    ],
)
def test_unusual_rows_are_only_noted(saved, new, noted):
    table = read_table(saved(TRAIN))
    assert len(row_notes(read_new(saved(new, "new.csv"), table).data, table)) == noted


def test_new_rows_in_another_case_or_width(saved):
    table = read_table(saved(TRAIN))
    other = TRAIN.assign(c=TRAIN.c.map({"red": "RED", "Blue": "ｂｌｕｅ"}), y=TRAIN.y + ".")
    new = read_new(saved(other.rename(columns=str.upper), "new.csv"), table, encoding="utf-8")
    assert (new.data.c.tolist(), new.target.tolist()) == (TRAIN.c.tolist(), TRAIN.y.tolist())


DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(RNG.permutation(200) * 1931, "min")


@pytest.mark.parametrize(
    "form",
    [
        "%m/%d/%Y %H:%M",
        "%d.%m.%Y %H:%M:%S",
        "%d-%m-%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%d %H:%M:%S'",
        "%H:%M %d/%m/%Y",
        "%a %b %d %H:%M:%S %Y",
        "%d%b%Y:%H:%M:%S",
    ],
)
def test_a_date_with_a_time_is_a_date(saved, form):
    path = saved(TRAIN.assign(booked=DAYS.strftime(form)))
    assert read_table(path, "y").left_out == {"booked": "date"}
    assert "booked" in read_table(path, "y", keep="booked").features


@pytest.mark.parametrize(
    "cells",
    [
        ["1Fam"] * 17 + ["Duplex", "TwnhsE", "2fmCon"],
        [*map(str, range(1, 17)), "A", "B", "C", "D"],
        ["1", "2", "3", "4", "5more"],
    ],
)
def test_common_words_among_a_few_numbers_are_categories(saved, cells):
    table = read_table(saved(TRAIN.assign(k=np.resize(cells, 200))), "y")
    assert set(table.data.k) == set(cells)


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        (TRAIN.w.round(1), ["l70"]),
        (TRAIN.w.round(1), ["broken"] * 30),
        (TRAIN.w.round(), ["broken"] * 30),
        (RNG.integers(1, 6, 200), ["three"] * 2),
        (RNG.integers(1, 6, 200), list("abcdefghijkl")),
    ],
)
def test_a_rare_word_or_one_among_measurements_is_an_error(saved, numbers, words):
    with pytest.raises(InputError, match=f"'{words[0]}' is not a number"):
        read_table(saved(TRAIN.assign(k=[*words, *numbers[len(words) :]])), "y")


@pytest.mark.parametrize("name", ["Writer", "subject#", "Participant No.", "受试者"])
def test_a_subject_that_does_not_matter_gives_the_groups_unasked(saved, name):
    table = read_table(saved(TRAIN.assign(**{name: RNG.integers(1, 9, 200)})), "y")
    assert table.left_out == {name: "group"}


@pytest.mark.parametrize(
    ("name", "values"),
    [("student", 2), ("subject", 4), ("customer_type", 8), ("users", 8), ("speakers_used", 8)],
)
def test_a_name_that_is_only_like_a_subjects_stays_a_feature(saved, name, values):
    assert not read_table(saved(TRAIN.assign(**{name: RNG.integers(0, values, 200)})), "y").left_out


@pytest.mark.parametrize(
    ("first", "header", "names"),
    [
        ("# 0=a, 1=b", None, None),
        ("# made on 1,2,2024", False, None),
        ("# a, b,,,", None, None),
        ("# 0=a, 1=b\nu,v,w,c,y", None, "u"),
        ("#,v,w,c,y", None, "#"),
        ("# u,v,w,c,y", None, "# u"),
    ],
)
def test_a_first_line_with_a_hash(tmp_path, first, header, names):
    (path := tmp_path / "t.csv").write_text(f"{first}\n{TRAIN.to_csv(index=False, header=False)}")
    table = read_table(path, 5, header=header)
    assert (table.columns[0], table.data.shape) == (names or "column 1", (200, 4))


def test_a_unit_in_the_first_row_of_data_makes_no_header(tmp_path):
    rows = TRAIN.assign(w=[f"{w:.0f}cm" for w in TRAIN.w]).to_csv(index=False, header=False)
    (path := tmp_path / "t.csv").write_text(rows)
    assert not read_table(path, 5).has_header


def test_a_test_file_that_is_far_on_purpose(capsys):
    command = ["evaluate", str(AWKWARD / "clean.csv"), "--test", str(AWKWARD / "noisy.csv")]
    assert main(command) == 1 and "give --allow-far" in capsys.readouterr().err
    assert (
        evaluated("clean.csv", capsys, *command[2:], "--allow-far", "--k", "3")[0]["test_rows"]
        == 120
    )
