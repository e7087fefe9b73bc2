"""Columns that look like identifiers, clocks or groups: used, left out, or asked about."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knnlab import read_new, read_table
from knnlab.system.errors import InputError

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)  # for the constants only, so that no test depends on earlier ones
N = np.arange(200)
SIDE = N // 100
NOISE = pd.DataFrame(RNG.normal(size=(200, 2)).round(3), columns=["u", "v"])
TELLING = NOISE.assign(u=NOISE.u + 9 * SIDE)
SHUFFLED = RNG.permutation(200)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(frame, **options):
        frame.to_csv(path := tmp_path_factory.getbasetemp() / "trial.csv", index=False)
        return read_table(path, "y", **options)

    return read


SUSPECTS = {
    "a clock": (RNG.exponential(30, 200).cumsum().round(1), "row order"),
    "a countdown": (-RNG.integers(2, 9, 200).cumsum(), "row order"),
    "batches": (N // 25 * 7, "group"),
    "a counter": (N + 500, "identifier"),
    "codes in two ranges": (SIDE * 900 + RNG.permutation(800)[:200] + 100_000, "identifier"),
    "days": (pd.date_range("2024-01-01", periods=200).strftime("%Y/%m/%d"), "date"),
    "subjects with codes": ([f"P{i // 5}" for i in N], "group"),
    "subjects with numbers": (RNG.permutation(9000)[:40].repeat(5), "group"),
}


@pytest.mark.parametrize("kind", SUSPECTS)
def test_a_suspect_that_adds_nothing_is_left_out(read, kind):
    values, role = SUSPECTS[kind]
    table = read(TELLING.assign(w=values, y=SIDE))
    assert (table.left_out, table.trial.suspects) == ({"w": role}, ["w"])
    assert table.trial.score_without > 0.98


@pytest.mark.parametrize("kind", SUSPECTS)
def test_a_suspect_that_is_needed_is_asked_about_and_each_answer_holds(read, kind):
    frame = NOISE.assign(w=SUSPECTS[kind][0], y=SIDE)
    with pytest.raises(InputError, match=r"(?s)'w' looks like.*keep = 'w'.*ignore = 'w'.*group"):
        read(frame)
    assert read(frame, keep="w").features == ["u", "v", "w"]
    ignoring = read(frame, ignore="w")
    assert (ignoring.left_out, ignoring.groups) == ({"w": "ignored"}, None)
    assert read(frame, group="w").left_out == {"w": "group"}


HONEST = {
    "a telling category": [
        f"{'abcdefghijkl'[i] * 3}" for i in RNG.integers(6, size=200) * 2 + SIDE
    ],
    "a strong measurement": (SIDE * 9 + RNG.normal(size=200)).round(2),
    "whole readings": SIDE * 2000 + RNG.integers(500, 2000, 200),
    "large counts": (np.exp(RNG.normal(11 + 3 * SIDE))).round(),
    "hours": np.where(SIDE, RNG.integers(7, 19, 200), RNG.integers(19, 31, 200) % 24),
}


@pytest.mark.parametrize("name", ["w", "心电信号", "型号"])
@pytest.mark.parametrize("order", [N, SHUFFLED], ids=["sorted", "shuffled"])
@pytest.mark.parametrize("kind", HONEST)
def test_honest_columns_need_no_trial(read, kind, order, name):
    table = read(NOISE.assign(**{name: HONEST[kind]}, y=SIDE).iloc[order])
    assert (table.left_out, table.trial) == ({}, None)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("学号", 2024000 + 3 * N, "identifier"),
        ("Unnamed: 0", N, "identifier"),
        ("No.", N + 1, "identifier"),
        ("patient_id", N // 5, "group"),
        ("w", SIDE * 2.5 + 1, "recodes label"),
        ("w", np.where(SIDE, "良", "恶"), "recodes label"),
        ("w", [f"this is note number {i}" for i in N], "free text"),
        ("w", [f"这是今天的第{i}条很长的评论" for i in N], "free text"),
        ("w", [f"Smith, Mr. John {i}" for i in N], "identifier"),
    ],
)
def test_what_is_certain_needs_no_trial(read, name, values, role):
    table = read(NOISE.assign(**{name: values}, y=SIDE))
    assert (table.left_out, table.trial) == ({name: role}, None)


def test_free_text_alone_gets_the_remedy(read):
    with pytest.raises(InputError, match=r"'text' is free text.*TfidfVectorizer"):
        read(pd.DataFrame({"text": [f"we saw film number {i}" for i in N], "y": SIDE}))


def test_of_several_suspects_only_the_needed_one_is_named(read, rng):
    with pytest.raises(InputError, match="'clock' looks like") as asked:
        read(NOISE.assign(code=rng.permutation(200), clock=N * 1.5, y=SIDE))
    assert "code" not in str(asked.value)


def test_subjects_that_leak_through_other_columns_are_asked_about(read, rng):
    who = N // 10
    features = rng.normal(size=(20, 30))[who] + rng.normal(size=(200, 30)) * 0.7
    with pytest.raises(InputError, match="'video_id' looks like a code for subjects"):
        read(pd.DataFrame(features).add_prefix("x").assign(video_id=who, y=who % 2))


def test_a_suspect_that_finds_a_rare_class_is_not_dropped(read, rng):
    rows = np.random.default_rng(0).permutation(3000)
    frame = pd.DataFrame({"u": rng.normal(size=3000), "w": rows, "y": rows < 40})
    with pytest.raises(InputError, match="'w' looks like"):
        read(frame)


def test_a_time_that_is_kept_is_a_number(read, rng, tmp_path):
    minutes = rng.integers(24 * 60, size=200)
    frame = NOISE.assign(at=[f"{m // 60}:{m % 60:02}" for m in minutes], y=minutes > 600)
    with pytest.raises(InputError, match="'at' looks like a date or a time"):
        read(frame)
    np.testing.assert_allclose((table := read(frame, keep="at")).data["at"] * 24 * 60, minutes)
    (new := tmp_path / "new.csv").write_text("u,v,at\n0,0,18:00\n")
    assert read_new(new, table).data["at"].tolist() == [0.75]


@given(st.integers(0, 999), st.integers(30, 300), st.sampled_from([10, 100, 3000]))
@settings(max_examples=25)
def test_random_whole_measurements_are_never_left_out(read, seed, n, spread):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(spread, size=(n, 3)), columns=list("abc"))
    assert read(frame.assign(y=frame.a > frame.a.median())).left_out == {}


def test_every_possible_group_is_tried(read, rng):
    who = N // 10
    features = rng.normal(size=(20, 30))[who] + rng.normal(size=(200, 30)) * 0.7
    frame = pd.DataFrame(features).add_prefix("x").assign(task_id=N % 11, y=who % 2)
    with pytest.raises(InputError, match="'video_id' looks like"):
        read(frame.assign(video_id=who))
    assert read(frame.assign(video_id=who), group="video_id").groups.name == "video_id"
    assert read(frame.assign(subject=who, id=N.clip(1))).groups.name == "subject"


def test_marks_that_all_differ_are_no_row_numbers(read, rng):
    marks = rng.permutation(np.arange(30, 100))[:40]
    with pytest.raises(InputError, match="'column 1' looks like"):
        read(pd.DataFrame({"column 1": marks, "u": NOISE.u[:40], "y": marks >= 60}))


@pytest.mark.parametrize(("name", "is_suspect"), [("测量时间", True), ("含量(mg)", False)])
def test_only_the_end_of_a_chinese_name_says_that_it_is_a_quantity(read, name, is_suspect):
    assert bool(read(TELLING.assign(**{name: N * 1.5}, y=SIDE)).left_out) == is_suspect


@pytest.mark.parametrize("name", ["animal", "employee", "patient_num", "sample_no", "name", ""])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_telling_column_never_goes_unasked(read, name, as_text):
    values = SHUFFLED % 40 + 10
    frame = NOISE.assign(y=values >= 30)
    frame.insert(0, name, [f"kind {chr(65 + v)}" for v in values] if as_text else values)
    try:
        assert read(frame).left_out == {}
    except InputError as question:
        assert "keep = " in str(question)


@pytest.mark.parametrize("options", [{"ignore": "patient_id"}, {"features": "u"}])
def test_a_certain_subject_keeps_its_rows_together_unless_that_is_turned_off(read, options):
    frame = NOISE.assign(patient_id=N // 5, y=SIDE)
    assert read(frame, **options).groups.nunique() == 40
    assert read(frame, group=False, **options).groups is None


@pytest.mark.parametrize("pattern", ["voice_S{:02}_{}", "P{}-take{}.wav", "被试{}第{}次"])
def test_names_of_recordings(read, rng, pattern):
    who = N // 5
    features = rng.normal(size=(40, 6))[who] + rng.normal(size=(200, 6)) * 0.2
    frame = pd.DataFrame(features).add_prefix("x").assign(y=rng.integers(2, size=40)[who])
    frame = frame.assign(file=list(map(pattern.format, who, N % 5))).iloc[SHUFFLED]
    with pytest.raises(InputError, match="'file' looks like a code for subjects"):
        read(frame)
    assert read(frame, group="file").groups.value_counts().tolist() == [5] * 40


@pytest.mark.parametrize("pattern", ["img_{0}.png", "{2}_{0}.jpg", "day{1}_{0}"])
def test_other_file_names_hold_no_subject(read, pattern):
    table = read(TELLING.assign(file=list(map(pattern.format, N, N % 20, SIDE)), y=SIDE))
    assert (table.left_out, table.groups) == ({"file": "identifier"}, None)


def test_five_digits_that_tell_nothing_are_still_left_out(read, rng):
    frame = TELLING.assign(w=rng.permutation(80_000)[:200] + 10_000, y=SIDE)
    frame["w"] = np.sort(frame.w.to_numpy()).reshape(100, 2).T.ravel()  # alike in both classes
    assert read(frame.iloc[SHUFFLED]).left_out == {"w": "identifier"}


def test_a_rare_class_makes_no_subjects_of_a_number(read, rng):
    total = rng.integers(20, 70, 200) * 10
    assert read(NOISE.assign(total=total, y=total == total.max())).left_out == {}
