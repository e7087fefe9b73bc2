"""`knnlab evaluate`, `predict` and `notebooks`."""

import csv
import errno
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score, precision_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knn_core import KNNClassifier
from knnlab import Protocol, evaluate, read_table
from knnlab.cli import main
from knnlab.present.narrate import predict_command
from knnlab.system.errors import InputError

pytestmark = pytest.mark.slow

NEW = "备注,花瓣宽度,花瓣长度,花萼宽度,花萼长度\n007,0.20,1.4,3.5,5.1\n=1+1,2.3,6.1,,7.2\nx,,,,\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, samples):
    monkeypatch.chdir(tmp_path)
    shutil.copy(samples / "flowers.csv", "train.csv")
    Path("new.csv").write_text(NEW, "gbk")


def predict(out="out.csv", train="train.csv"):
    return main(["predict", str(train), "new.csv", "--out", out])


def written():
    return list(csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines()))


def test_json_is_all_that_is_printed(capsys):
    assert main(["evaluate", "train.csv", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["rows"], found["label"], len(found["features"])) == (30, "类别", 4)
    assert found["classes"] == {"山鸢尾": 10, "变色鸢尾": 10, "维吉尼亚鸢尾": 10}
    assert 0.7 < found["interval"][0] < found["accuracy"] <= found["interval"][1]
    assert found["baselines"]["majority"]["accuracy"] == pytest.approx(1 / 3)
    assert {"k", "metric", "scale"} < set(found)


def test_categories_gaps_and_groups(capsys):
    rng = np.random.default_rng(0)
    colour = rng.choice(["red", "green", "blue"], 90)
    frame = pd.DataFrame({"who": np.arange(90) // 3, "x": rng.normal(size=90), "colour": colour})
    frame.loc[:3, ["x", "colour"]] = None
    frame.assign(y=colour == "red").to_csv("mixed.csv", index=False)
    assert main(["evaluate", "mixed.csv", "--label", "y", "--group", "who"]) == 0
    printed = capsys.readouterr().out
    assert "8 missing values" in printed
    assert "categories: 'colour'" in printed
    assert float(printed.split("kNN")[1].split()[0]) > 0.9


def test_predict_keeps_rows_order_and_values():
    assert predict() == 0
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    header, first, second, blank = written()
    assert header == [*NEW.split()[0].split(","), "predicted", "vote_share"]
    assert first == ["007", "0.20", "1.4", "3.5", "5.1", "山鸢尾", "1"]
    assert second[:6] == ["'=1+1", "2.3", "6.1", "", "7.2", "维吉尼亚鸢尾"]
    assert blank == ["x", *[""] * 6]


def test_predict_into_a_workbook():
    assert predict("out.xlsx") == predict("out.xlsx") == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet[2]] == ["007", 0.2, 1.4, 3.5, 5.1, "山鸢尾", 1]
    assert (sheet["A3"].value, sheet["A3"].data_type) == ("=1+1", "s")


@pytest.mark.parametrize("row", ["5.1,3.5,1.4,0.2", "5.1,3.5,1.4,0.2,?"])
def test_predict_without_headers(samples, row):
    Path("new.csv").write_text(row)
    assert predict(train=samples / "flowers-no-header.data") == 0
    assert [line[-2] for line in written()] == ["predicted", "山鸢尾"]


def test_predict_overwrites_only_its_own_output():
    Path("thesis.csv").write_text("a,b\n1,2\n")
    Path("link.csv").hardlink_to("new.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert [predict(name) for name in ("train.csv", "./new.csv", "link.csv", "thesis.csv")] == [
        1
    ] * 4
    assert before == {path: path.read_bytes() for path in Path().iterdir()}
    assert predict() == predict() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate nothing.csv", "nothing.csv: there is no such file"),
        ("evaluate .", "a folder"),
        ("evaluate train.csv --label 1", "not classification"),
        ("evaluate train.csv --seed -1", "--seed must be a whole number"),
        ("predict train.csv short.csv --out o.csv", "lacks the column '花瓣宽度'"),
        ("predict train.csv new.csv --out o.doc", "must end in"),
        ("predict train.csv new.csv --out train.csv/o.csv", "train.csv"),
        ("report train.csv --out new.csv", "must name a folder"),
        ("report --label 1", "--label would do nothing"),
        (
            "evaluate train.csv --metric l7",
            "--metric must be a list of values that are each one of",
        ),
        ("evaluate train.csv --reduce pca:9", "more than the 4 dimensions"),
        ("evaluate train.csv --seed x", "--seed must be a whole number"),
        ("evaluate train.csv --cv ten", "--cv must be a number of folds, 'loo'"),
        ("evaluate train.csv --cv 99", "from 2 to the 30"),
        ("evaluate train.csv --test new.csv", "has no column '类别'"),
        ("evaluate train.csv --new-sheet a", "needs --test"),
        ("run irs", "no notebook 'irs'"),
        ("run iris -p ks", "NAME=VALUE"),
    ],
)
def test_errors_are_short_and_plain(capsys, arguments, message):
    Path("short.csv").write_text("花萼长度,花萼宽度,花瓣长度\n1,2,3\n", "utf-8")
    assert main(arguments.split()) == 1
    error = capsys.readouterr().err
    assert message in error


def test_advice_is_printed_whole(capsys, monkeypatch):
    def fail(*_, **options):
        raise InputError("cause\nadvice\nthe command")

    monkeypatch.setattr("knnlab.evaluation.reading.read_quietly", fail)
    assert main(["evaluate", "train.csv"]) == 1
    assert capsys.readouterr().err == "knnlab: cause\nadvice\nthe command\n"


def test_copying_notebooks_keeps_the_users_edits():
    assert main(["notebooks", "mine"]) == 0
    Path("mine/lab.ipynb").write_text("edited")
    assert main(["notebooks", "mine"]) == 0
    assert Path("mine/lab.ipynb").read_text() == "edited"
    assert Path("mine/04-iris.ipynb").exists()


def test_predict_reads_new_rows_as_it_read_the_training_rows(capsys):
    flags = np.arange(40) % 2 == 0
    train = pd.DataFrame(
        {"Flag": flags, "tick": ["√", "", "", ""] * 10, "y": np.where(flags, "a", "b")}
    )
    train.to_excel("train.xlsx", index=False)
    Path("new.csv").write_text("flag,tick\nTrue,\n,\nfalse,\nmaybe,\n")
    assert main(["predict", "train.xlsx", "new.csv", "--features", "1,2", "--out", "out.csv"]) == 0
    assert [row[2] for row in written()[1:3]] == ["a", "b"]
    printed = capsys.readouterr().out
    assert "empty rows, not written: 3" in printed
    assert "row 5: Flag 'maybe' is not in TRAIN" in printed


def test_predict_never_shifts_columns(samples, capsys):
    Path("new.csv").write_text("花萼长度,花萼宽度,花瓣长度,花瓣宽度\n5.1,3.5,1.4,0.2,1\n", "utf-8")
    assert predict() == 1
    assert "the header has 4 names, but the rows have 5" in capsys.readouterr().err
    Path("new.csv").write_text("5.1,,,\n5.1,,1.4,0.2\n")
    assert predict(train=samples / "flowers-no-header.data") == 0
    assert [row[:4] for row in written()[1:]] == [["5.1", "", "", ""], ["5.1", "", "1.4", "0.2"]]


def test_predict_keeps_an_earlier_result_that_was_edited():
    assert predict("out.xlsx") == predict("out.xlsx") == 0
    assert [path.name for path in Path().glob("out*")] == ["out.xlsx"]
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("notes")["A1"] = "mine"
    book.save("out.xlsx")
    assert predict("out.xlsx") == 0
    assert openpyxl.load_workbook("out-edited-1.xlsx")["notes"]["A1"].value == "mine"


def test_an_open_file_is_noticed_before_the_work(monkeypatch, capsys):
    assert predict() == 0
    opened = Path.open

    def locked(path, mode="r", *args, **options):
        if path.name == "out.csv" and mode != "rb":
            raise PermissionError(errno.EACCES, "in use")
        return opened(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", locked)
    capsys.readouterr()
    assert predict() == 1
    printed = capsys.readouterr()
    assert (printed.out, "open in another program" in printed.err) == ("", True)


def test_a_full_disk_gets_a_plain_message(monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert predict() == 1
    assert "the disk is full" in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["new.csv", "train.csv"]


def findings(capsys, *arguments):
    assert main(["evaluate", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def wine(dataset):
    frame = pd.DataFrame(dataset("wine").data).add_prefix("x").assign(y=dataset("wine").target)
    frame.to_csv("wine.csv", index=False)
    return frame.drop(columns="y"), frame.y


def test_a_single_setting_gets_its_own_accuracy(capsys, wine):
    wine = [part[::4] for part in wine]  # each row costs a forest
    wine[0].assign(y=wine[1]).to_csv("wine.csv", index=False)
    options = "--k 3 --metric l1 --scale z-score --reduce pca:2 --cv loo"
    found = findings(capsys, "wine.csv", *options.split())
    model = make_pipeline(StandardScaler(), PCA(2), KNNClassifier(3, p=1))
    y_pred = cross_val_predict(model, *wine, cv=LeaveOneOut())
    assert found["accuracy"] == np.mean(y_pred == wine[1])
    for name, score in (("precision", precision_score), ("f1", f1_score)):
        assert list(found[name].values()) == pytest.approx(score(wine[1], y_pred, average=None))


@pytest.mark.parametrize(("cv", "folds"), [("2", 2), ("10", 10), ("0.3", 5)])
def test_other_protocols(capsys, wine, cv, folds):
    found = findings(capsys, "wine.csv", "--k", "1-5", "--reduce", "lda", "--cv", cv)
    assert (found["folds"], found["reduce"], found["accuracy"] > 0.9) == (folds, "lda:2", True)
    assert found.get("test_rows") == (54 if cv == "0.3" else None)


def test_nothing_is_chosen_on_the_test_rows(capsys, wine):
    X, y = wine[0], np.where(wine[1] == 1, "b", "a")
    X.assign(y=y)[::2].to_csv("train.csv", index=False)
    X.assign(y=y)[1::2].to_csv("test.csv", index=False)
    X.assign(y=np.where(y == "a", "b", "a"))[1::2].to_csv("new.csv", index=False)
    right, flipped = (findings(capsys, "train.csv", "--test", f) for f in ("test.csv", "new.csv"))
    assert all(right[key] == flipped[key] for key in ("k", "metric", "scale", "accuracy"))
    assert right["test_rows"] == 89
    assert right["test_accuracy"] == pytest.approx(1 - flipped["test_accuracy"])
    assert right["auc"] > 0.9 > 0.1 > flipped["auc"]
    assert predict() == 0
    assert f"NEW, accuracy {flipped['test_accuracy']:.4f}" in capsys.readouterr().out


def test_predict_adds_shares_and_neighbours():
    options = ["--k", "3", "--shares", "--neighbours", "1", "--scale", "none"]
    assert main(["predict", "train.csv", "train.csv", "--out", "out.csv", *options]) == 0
    out = pd.read_csv("out.csv")
    assert out.filter(like="share_").sum(axis=1).tolist() == pytest.approx([1] * 30, abs=1e-3)
    assert out.neighbour_1_row.tolist() == list(range(2, 32))
    assert out.neighbour_1_class.equals(out["类别"])


@pytest.mark.parametrize(
    "protocol", [Protocol(ks=[3, 7], scales=["min-max"], seed=4), Protocol(cv=4)]
)
def test_the_recommended_command_picks_the_same_model(capsys, protocol):
    reading = {"label": 5, "ignore": ["花瓣宽度"], "header": True}
    evaluation = evaluate(read_table("train.csv", **reading), protocol)
    assert main(shlex.split(predict_command(evaluation, reading).splitlines()[1])[1:]) == 0
    chosen, printed = evaluation.selection, capsys.readouterr().out
    assert f"k = {chosen.k}, {chosen.metric}, scaling {chosen.scale}" in printed
    assert "not asked for: '花瓣宽度'" in printed
