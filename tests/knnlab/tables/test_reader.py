import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knnlab import read_table, select
from knnlab.system.errors import InputError
from knnlab.tables.source import LIMITS
from knnlab.tables.values import readings
from tests import DATA

CLEAN = (DATA / "flowers.csv").read_text("utf-8")
HEADER, *LINES = CLEAN.splitlines()
FLOWERS = pd.read_csv(DATA / "flowers.csv")


@pytest.fixture
def read(tmp_path):
    def read(content, *args, **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, *args, **options)

    return read


def assert_flowers(table):
    np.testing.assert_array_equal(table.data, FLOWERS.iloc[:, :4])
    assert table.target.tolist() == FLOWERS.iloc[:, 4].tolist()


@pytest.mark.parametrize("path", sorted(DATA.glob("flowers*")), ids=lambda path: path.name)
def test_every_sample_is_the_same_table(path):
    table = read_table(path)
    assert_flowers(table)
    assert (
        select(table.data, table.target).accuracy
        == select(FLOWERS.iloc[:, :4], FLOWERS.iloc[:, 4]).accuracy
    )


def lines(*parts):
    return "\n".join(parts) + "\n"


def each(template):
    return lines(*(template.format(line) for line in [HEADER, *LINES]))


FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "the same with no header": lines(*LINES).replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d)\.(\d)", r'"\1,\2"', CLEAN),
    "aligned with spaces": each("  {} ").replace(",", "    "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quotes after spaces": each('"{}"').replace(",", '", "'),
    "bars": CLEAN.replace(",", "|"),
    "commas of both widths": CLEAN.replace(",", "，", 23),
    "full-width digits": CLEAN.replace("5", "５").replace(".", "．"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "GBK": CLEAN.encode("gbk"),
    "title and date": "鸢尾花, 第 3 组\n日期,2024\n\n" + CLEAN,
    "title padded by Excel": "记录,,,,\n,,,,\n" + CLEAN,
    "title but no header": lines("测量记录", *LINES),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units row": lines(HEADER, "cm,cm,cm,cm,", *LINES),
    "merged headings": "花萼,,花瓣,,\n" + CLEAN,
    "units in cells": re.sub(r"(\d\.\d)", r"\1 cm", CLEAN),
    "empty rows and columns": each(",{},,\n,,,,,,,"),
    "trailing comma but not in the header": lines(HEADER, *(f"{line}," for line in LINES)),
    "footer": CLEAN + "合计,1,2,3,\n\n来源：实验室\n",
    "comments": lines("# 记录", HEADER, *LINES[:9], "# 第二天", *LINES[9:]),
    "header again on each page": lines(HEADER, *LINES[:15], HEADER, *LINES[15:]),
    "R row names": lines(HEADER, *(f'"{i}",{line}' for i, line in enumerate(LINES, 1))),
    "pandas numbers as names": lines("0,1,2,3,4", *LINES),
    "wavelengths as names": lines("400,410,420,430,class", *LINES),
    "repeated names": lines("x,x,y,y,class", *LINES),
    "spaces around classes": CLEAN.replace("山鸢尾\n", "山鸢尾\u3000\n", 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms(read, form):
    assert_flowers(read(FORMS[form]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "big5", "utf-16-le"])
def test_a_stated_encoding_wins(read, encoding):
    text = lines("x1,男", *(f"{i / 7:.3f},{'是一'[i % 2]}" for i in range(20)))
    table = read(text.encode(encoding), encoding=encoding)
    assert (table.label, table.classes) == ("男", {"是": 10, "一": 10})
    with pytest.raises(InputError, match="encoding = '"):
        read(text.encode(encoding), encoding="ascii")


@given(
    st.lists(st.sampled_from("猫狗男女是否正常类别"), min_size=2, max_size=2, unique=True),
    st.sampled_from(["utf-8", "gbk"]),
)
def test_the_least_chinese_is_spelt_right(tmp_path_factory, classes, encoding):
    text = lines("x,y", *(f"{i / 7:.3f},{classes[i % 2]}" for i in range(12)))
    (path := tmp_path_factory.getbasetemp() / "short.csv").write_text(text, encoding)
    assert list(read_table(path).classes) == classes


def test_sonar_keeps_its_first_row(read, dataset):
    sonar = dataset("sonar")
    table = read(pd.DataFrame(sonar.data).assign(y=sonar.target).to_csv(header=False, index=False))
    np.testing.assert_array_equal(table.data, sonar.data)
    assert table.classes == {"R": 97, "M": 111}


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_words(read, header):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(["low", "high", "None"], 40) for name in "abc"})
    table = read(frame.to_csv(index=False, header=header), 3)
    assert (table.has_header, table.data.shape, table.data.isna().sum().sum()) == (
        header,
        (40, 2),
        0,
    )


@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_in_any_convention(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert readings(text)[0] == {marks[1]: cents / 100}


def test_a_doubtful_decimal_mark_is_asked_about(read):
    text = "a\tb\n" + "".join(f"1,{i * 370 % 900 + 100}\t{'xy'[i % 2]}\n" for i in range(20))
    with pytest.raises(InputError, match=r"row 2, column 'a': '1,100' can be read two ways"):
        read(text)
    assert read(text, decimal=",").data.iloc[0, 0] == 1.1
    assert read(text, decimal=".", features="a").data.iloc[0, 0] == 1100


N = np.arange(30)
IDENTIFIERS = {
    "from 1": N + 1,
    "descending": 30 - N,
    "again in each class": N % 10,
    "shuffled": np.random.default_rng(0).permutation(30),
    "with rows deleted": N + N // 3,
    "student numbers": 20240000 + N**2,
    "codes": [f"S{i:03}" for i in N],
}


@pytest.mark.parametrize("kind", IDENTIFIERS)
@pytest.mark.parametrize("times", [1, 2])
def test_an_identifier_is_never_a_feature(read, kind, times):
    frame = pd.concat([FLOWERS.assign(n=IDENTIFIERS[kind])[["n", *FLOWERS]]] * times)
    assert read(frame, "类别").features == list(FLOWERS)[:4]
    assert read(frame, "类别", features=["n", 2]).features == ["n", "花萼长度"]


def test_what_is_left_out_and_what_is_not(read):
    ages = np.random.default_rng(0).permutation(np.arange(18, 90))[:30]
    extra = {
        "patient_id": N // 3 * 7,
        "when": "2024-01-" + pd.Series(N % 9 + 10).astype(str),
        "same": 1,
        "none": "",
    }
    table = read(FLOWERS.assign(age=ages, humid=N * 7 % 11, **extra), "类别", ignore="1,花萼宽度")
    assert table.features == ["花瓣长度", "花瓣宽度", "age", "humid"]
    assert list(table.left_out.values()) == ["ignored"] * 2 + [
        "group",
        "date",
        "constant",
        "empty",
    ]


def test_gaps_are_counted_and_unlabelled_rows_set_aside(read):
    table = read(lines(HEADER, "?,3,1,NA,山鸢尾", *LINES, "5,3,1,1,", "5,,1,1,?", "5,-,1,,山鸢尾"))
    assert (len(table.data), table.data.isna().sum().sum(), table.unlabelled) == (32, 4, [33, 34])


@pytest.mark.parametrize("word", ["abc", "5..1", "inf", "1e999", "5.1 kg", "未测", "<0.1"])
@pytest.mark.parametrize("row", [0, 7, 29])
def test_a_stray_word_is_reported_with_its_place(read, word, row):
    frame = FLOWERS.astype(object)
    frame.iloc[row, 1] = word
    with pytest.raises(
        InputError, match=f"row {row + 2}, column '花萼宽度': '{word}' is not a number"
    ):
        read(frame)


def test_choosing_the_label(read):
    frame = FLOWERS.rename(columns={"类别": "种"}).assign(grade=N % 2)
    with pytest.raises(InputError, match=r"(?s)label = 'grade' for .*label = '种' for"):
        read(frame)
    assert read(frame, "Grade").label == read(frame, 6).label == read(frame, "6").label == "grade"
    assert read(frame, ignore="种").label == "grade"
    assert read(FLOWERS.assign(类别=["1", "1.0", "2"] * 10), 5).classes == {1: 20, 2: 10}
    assert read(FLOWERS.assign(类别=["+", "-"] * 15)).classes == {"+": 15, "-": 15}


@pytest.mark.parametrize(
    ("content", "label", "message"),
    [
        (CLEAN, 1, "this is not classification"),
        (CLEAN, 0, "no column 0"),
        (CLEAN, "kind", "no column 'kind'; the 5 columns are"),
        ("", None, "is empty"),
        (HEADER, None, "no rows of data"),
        ("x\n1\n2\n", None, "one column"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\xff", None, "not text"),
        (lines(HEADER, *LINES[:10]), 5, "1 class"),
        (CLEAN + "5,1,3.5,1.4,0.2,山鸢尾\n", None, "row 32 has 6 values"),
        (CLEAN.replace(",", " ") + "5.1 1.4 0.2 山鸢尾\n", None, "row 32 has 4 values"),
        (CLEAN.replace("山鸢尾", '"山鸢尾', 1), None, "row 2 opens a quotation mark"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(read, content, label, message):
    with pytest.raises(InputError, match=message):
        read(content, label)


@pytest.mark.parametrize("what", ["bytes", "rows", "columns", "cells", "classes"])
def test_limits(read, what, monkeypatch):
    monkeypatch.setitem(LIMITS, what, 2)
    with pytest.raises(InputError, match=f"limit of 2 {what}"):
        read(CLEAN)


def test_workbooks(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"说明": ["见下一页"]}).to_excel(book, sheet_name="说明", index=False)
        FLOWERS.to_excel(book, sheet_name="全部", startrow=3, startcol=2)
        FLOWERS[::2].to_excel(book, sheet_name="一半", index=False)
    assert_flowers(table := read_table(path))
    assert (table.sheet, table.data.index[0]) == ("全部", 5)
    assert len(read_table(path, sheet="一半").data) == 15
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="cannot be opened as a workbook"):
        read_table(path)


def test_a_class_merged_over_its_rows(tmp_path):
    FLOWERS.set_index(["类别", N + 1]).to_excel(path := tmp_path / "merged.xlsx", merge_cells=True)
    assert_flowers(read_table(path))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("考号", N * 7 % 30 * 91),
        ("Roll No", N * 37),
        ("n", 13_800_000_000 + N * 7 % 30 * 9_876_543),
    ],
)
def test_an_identifier_in_any_position(read, name, values):
    assert read(FLOWERS.assign(**{name: values}), "类别").left_out == {name: "identifier"}


def test_names_in_a_table_pasted_under_running_numbers(read):
    frame = pd.concat([FLOWERS.assign(who=IDENTIFIERS["codes"])] * 3).assign(n=range(90))
    assert list(read(frame, "类别").left_out) == ["who", "n"]


FEATURES = {
    "month": N % 12 + 1,
    "sorted heights": 150 + N + N // 3,
    "has_id": N % 2,
    "city": [f"city {i % 18}" for i in N],
    "market": [f"Market {i % 3}" for i in N],
    "lipid": N * 7 % 30 * 9 + 40,
    "doors": ["2", "4", "5more"] * 10,
}


@pytest.mark.parametrize("name", FEATURES)
def test_features_that_only_look_like_identifiers(read, name):
    table = read(FLOWERS.assign(**{name: FEATURES[name]})[[name, *FLOWERS]], "类别")
    assert table.features[0] == name


@pytest.mark.parametrize("mark", ["√", "Y", "1"])
def test_ticks_and_blanks(read, mark):
    table = read(FLOWERS.assign(fever=[mark, "", ""] * 10), "类别")
    assert table.data.fever.tolist() == [1, 0, 0] * 10


@pytest.mark.parametrize(
    "dates", ["2024010{}", "0{}-Jan-2024", "2024-0{}", "Jan {}, 2024", "{}:30"]
)
def test_dates_in_other_spellings(read, dates):
    frame = FLOWERS.assign(when=[dates.format(i % 9 + 1) for i in N])
    assert read(frame, "类别").left_out == {"when": "date"}


@pytest.mark.parametrize("header", ["0,1,2,3,4,5,0", "900,800,700,600,500,400,class"])
def test_numbers_as_a_header_over_numeric_classes(read, header):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 6))).assign(y=N % 3)
    assert len(read(header + "\n" + frame.to_csv(index=False, header=False), 7).data) == 30


def test_a_header_of_two_rows_and_a_signed_footer(read):
    table = read(
        lines("尺寸,,,,类别", "a,b,c,d,", *LINES, "制表人：甲,,审核：乙,,日期：今天"), "类别"
    )
    assert_flowers(table)
    assert (table.features, table.skipped[-1]) == (list("abcd"), 33)


def test_a_first_row_full_of_words_is_still_a_row(read):
    with pytest.raises(InputError, match="row 2, column '花萼长度': '缺考'"):
        read(lines(HEADER, "缺考,缺考,缺考,缺考,山鸢尾", *LINES))


def test_a_bare_number_among_percentages(read):
    frame = FLOWERS.assign(share=[f"{i * 7 % 30}%" for i in N])
    assert read(frame, "类别").data.share[3] == 0.07
    with pytest.raises(InputError, match="row 3, column 'share': '7'"):
        read(frame.replace("7%", "7"), "类别")


def test_a_guessed_label_names_the_others(read):
    assert read(FLOWERS.assign(z=N % 2).to_csv(index=False, header=False)).other_labels == [
        "column 5"
    ]


NOTES = ["", "  ", "# note", "合计,1,2,3,", HEADER, "来源：实验室", "5,3,1,1,", ",,,,"]


@given(
    st.lists(st.tuples(st.integers(0, 31), st.sampled_from(NOTES)), max_size=6),
    st.sampled_from([None, True, False]),
)
def test_every_line_is_a_row_a_header_or_a_listed_skip(tmp_path_factory, extras, header):
    content = list(LINES) if header is False else [HEADER, *LINES]
    for place, note in extras:
        content.insert(place, note)
    (path := tmp_path_factory.getbasetemp() / "lines.csv").write_text(lines(*content), "utf-8-sig")
    try:
        table = read_table(path, 5, header=header)
    except InputError as error:
        assert re.search(r"row \d+", str(error))  # a refusal says where
        return
    listed = [*table.data.index, *table.unlabelled, *table.skipped, *table.layout.blank]
    others = [line for number, line in enumerate(content, 1) if number not in listed]
    assert [line.split(",") for line in others] == ([table.layout.header] * table.has_header)
    assert len(listed) + len(others) == len(content)
    assert [content[n - 1] for n in table.data.index] == LINES


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5亿", "3000", "2万"], [1.5e8, 3000, 2e4]),
        (["1.2M", "950K", "12"], [1.2e6, 950e3, 12]),
        (["3.5w", "8000", "1w"], [35e3, 8000, 1e4]),
        (["300K", "280K", "290K"], [300, 280, 290]),
        (["2.5千克", "3千克", "1千克"], [2.5, 3, 1]),
        (["1.5万元", "800元", "2万元"], [15e3, 800, 2e4]),
        (["12.5-", "3", "(4)"], [-12.5, 3, -4]),
    ],
)
def test_suffixes_and_signs(read, cells, values):
    table = read(FLOWERS.assign(v=np.take(cells, N * 7 % 11 % 3)), "类别")
    assert table.data.v.tolist() == np.take(values, N * 7 % 11 % 3).tolist()


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["oak"] * 13 + ["Oak", "ｏａｋ."] + ["elm"] * 15, {"oak": 15, "elm": 15}),
        ([">50K", ">50K.", "<=50K"] * 10, {">50K": 20, "<=50K": 10}),
        (["yes", "Yes", "no", "No", "no"] * 6, {"yes": 12, "no": 18}),
        (["AA", "Aa", "aa"] * 10, {"AA": 10, "Aa": 10, "aa": 10}),
    ],
)
def test_spellings_of_a_class(read, labels, classes):
    assert read(FLOWERS.assign(类别=labels)).classes == classes


@pytest.mark.parametrize("name", ["", "Gesamt", "合计"])
def test_a_total_under_any_name(read, name):
    frame = FLOWERS.assign(类别=N // 10)
    total = ",".join([name, *(f"{value:.1f}" for value in frame.sum())])
    frame.insert(0, "who", [f"n{i}" for i in N])
    assert read(frame.to_csv(index=False) + total).skipped == [32]


def test_a_last_row_called_max_is_a_row(read):
    frame = FLOWERS.assign(who=[*(f"n{i}" for i in N[1:]), "Max"])[["who", *FLOWERS]]
    assert len(read(frame).data) == 30


def test_a_quoted_note_of_two_lines_is_one_cell(read):
    assert_flowers(read(FLOWERS.assign(note=[f"a, {i}\nb" for i in N])))


def test_names_for_a_file_with_no_header(read):
    assert read(lines(*LINES), "e", names="a,b,c,d,e").features == list("abcd")
    with pytest.raises(InputError, match="gives 2 names, but there are 5"):
        read(lines(*LINES), names=["a", "b"])


@pytest.mark.parametrize(
    ("first", "rows"), [("a,b,c,d,A", 40), ("absent,absent,absent,absent,A", None)]
)
def test_a_header_may_hold_one_of_its_columns_values(tmp_path, first, rows):
    lines = [f"{i % 7}.5,{i % 5}.1,{i % 3}.2,{i % 11}.7,{'AB'[i % 2]}" for i in range(40)]
    (tmp_path / "t.csv").write_text("\n".join([first, *lines]))
    if rows:
        assert len(read_table(tmp_path / "t.csv").data) == rows
    else:  # a row of data with stray words is not taken for names
        with pytest.raises(ValueError, match="'absent' is not a number"):
            read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", "，"])
def test_numbers_inside_a_text_do_not_make_spaces_the_separator(read, separator):
    rows = [["address", "colour", "sold"]]
    rows += [[f"{i} Main Street", "rgb"[i % 3], "ny"[i % 2]] for i in range(300)]
    table = read("".join(separator.join(row) + "\n" for row in rows), "sold", ignore=["address"])
    assert table.data.columns.tolist() == ["colour"] and len(table.data) == 300


@pytest.mark.parametrize("cell", ['"Smith, Ann"', "1,5", "a|b", "x;y"])
def test_a_mark_inside_a_value_leaves_spaces_the_separator(read, cell):
    rows = [f"{cell} {i * 37 % 101 / 10} {i * 53 % 97 / 10} {'ny'[i % 2]}\n" for i in range(300)]
    table = read("odd width mass sold\n" + "".join(rows), "sold", ignore=["odd"])
    assert table.data.columns.tolist() == ["width", "mass"]
