"""Each setting's score on a test file, and the names and order of the classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knnlab import Protocol, evaluate, read_table
from knnlab.system.errors import InputError


def test_every_setting_has_its_test_score_and_the_choice_ignores_it(tmp_path):
    wine = load_wine(as_frame=True).frame
    train, test = wine[::2], wine[1::2]
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    test.assign(target=test.target.to_numpy()[::-1]).to_csv(tmp_path / "wrong.csv", index=False)
    protocol = Protocol(
        ks=[1], metrics=["euclidean"], scales=["z-score"], reduce=["pca:1", "pca:8"]
    )
    table = read_table(tmp_path / "train.csv")
    found, misled = (
        evaluate(table, protocol, read_table(tmp_path / name)).findings()
        for name in ("test.csv", "wrong.csv")
    )
    assert (found["reduce"], found["accuracy"]) == (misled["reduce"], misled["accuracy"])
    for setting, size in zip(found["settings"], (1, 8), strict=True):
        peer = make_pipeline(StandardScaler(), PCA(size), KNeighborsClassifier(1))
        peer.fit(train.iloc[:, :-1], train.target)
        assert setting["test_accuracy"] == pytest.approx(peer.score(test.iloc[:, :-1], test.target))


@pytest.fixture
def images(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 255, (36, 6))).add_prefix("p")
    frame.assign(label=np.tile([10, 2, 1], 12)).to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


def test_classes_sort_as_numbers_and_are_renamed_in_that_order(images):
    assert list(read_table(images).classes) == [1, 2, 10]
    renamed = read_table(images, class_names=["甲", "乙", "丙"])
    assert (list(renamed.classes), list(renamed.target[:3])) == (
        ["甲", "乙", "丙"],
        ["丙", "乙", "甲"],
    )
    with pytest.raises(InputError, match="3 different names"):
        read_table(images, class_names=["甲", "甲", "乙"])


def test_transpose(images):
    plain, turned = (read_table(images, image_shape=(2, 3), transpose=t) for t in (False, True))
    assert turned.image_shape == (3, 2)
    expected = np.asarray(plain.data).reshape(-1, 2, 3).transpose(0, 2, 1)
    assert (np.asarray(turned.data).reshape(-1, 3, 2) == expected).all()
