"""One table, and one set of images, in every form that is read."""

import bz2
import gzip
import lzma
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from PIL import Image
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file, load_digits

from knnlab import read_new, read_table
from knnlab.cli import main
from knnlab.system.errors import InputError
from knnlab.tables.source import LIMITS
from tests import DATA

FLOWERS = pd.read_csv(DATA / "flowers.csv")
X, Y = FLOWERS.iloc[:, :4].to_numpy(), np.arange(30) // 10
CSV = (DATA / "flowers.csv").read_bytes()


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def as_hdf(path):
    with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as file:
        file["X"], file["y"] = X.T, Y[None]
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def as_npz(path):
    with path.open("wb") as file:
        np.savez(file, x_train=X, y_train=Y, x_test=X[:3], y_test=Y[:3])


def as_ods(path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    rows = (f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in np.c_[X, Y])
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<table:table table:name="s">{"".join(rows)}</table:table>',
    }
    zipped(path, **members)


ARFF = "% 花\n@RELATION a b\n" + "".join(f"@attribute '特征 {j}' real\n" for j in range(4))
ARFF += "@attribute 种{山鸢尾, 变色鸢尾,维吉尼亚鸢尾}\n@data\n"
WRITERS = {
    "gz": lambda path: path.write_bytes(gzip.compress(CSV)),
    "bz2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "xz": lambda path: path.write_bytes(lzma.compress(CSV)),
    "zip": lambda path: zipped(path, **{"d/f.csv": CSV, "d/f.names": "x", "__MACOSX/._f": "x"}),
    "text called xls": lambda path: path.write_bytes(CSV.replace(b",", b"\t")),
    "xlsx called xls": lambda path: shutil.copy(DATA / "flowers-title.xlsx", path),
    "xlsx in a zip": lambda path: zipped(path, f=(DATA / "flowers-title.xlsx").read_bytes()),
    "ods": as_ods,
    "arff": lambda path: path.write_bytes(ARFF.encode() + CSV.partition(b"\n")[2]),
    "libsvm": lambda path: dump_svmlight_file(X, Y, str(path), comment="flowers"),
    "mat": lambda path: savemat(path, {"fea": X, "gnd": Y[:, None]}, appendmat=False),
    "mat by columns": lambda path: savemat(path, {"P": X.T, "T": np.eye(3)[Y].T}, appendmat=False),
    "mat with names": lambda path: savemat(
        path, {"meas": X, "species": FLOWERS.iloc[:, 4].to_numpy(object)}, appendmat=False
    ),
    "mat of one matrix": lambda path: savemat(path, {"data": np.c_[X, Y]}, appendmat=False),
    "mat 4": lambda path: savemat(path, {"X": X, "y": Y}, appendmat=False, format="4"),
    "mat of a struct": lambda path: savemat(path, {"d": {"X": X, "y": Y}}, appendmat=False),
    "mat of a struct for each sample": lambda path: savemat(
        path, {"d": np.array([*zip(X, Y, strict=True)], [("x", "O"), ("label", "O")])}, False
    ),
    "mat with padded names": lambda path: savemat(
        path, {"X": X, "y": np.array(["a", "bb", "ccc"])[Y]}, appendmat=False
    ),
    "mat 7.3": as_hdf,
    "npz": as_npz,
}


@pytest.mark.parametrize("form", WRITERS)
def test_the_same_table(tmp_path, form):
    WRITERS[form](path := tmp_path / "table.xls")
    table = read_table(path)
    np.testing.assert_allclose(table.data, X, rtol=1e-15)
    assert pd.factorize(table.target)[0].tolist() == Y.tolist()
    new = read_new(path, table)
    np.testing.assert_array_equal(new.data, table.data)
    assert new.target.tolist() == table.target.tolist()


def test_a_feature_that_new_libsvm_rows_lack_is_zero(tmp_path):
    (path := tmp_path / "new").write_text("1 2:5.5 4:5\n")
    new = read_new(path, read_table(DATA / "awkward" / "libsvm_sparse.txt"))
    assert new.data.iloc[0].tolist() == [0, 5.5, 0, 5]


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_text("<html><table>"), "really a web page"),
        (lambda path: zipped(path, a=CSV, b=CSV), "holds 'a', 'b'; pick one"),
        (lambda path: path.write_bytes(gzip.compress(CSV)[:99]), "cannot be opened as a .gz"),
        (
            lambda path: savemat(path, {"w1": X, "w2": X}, appendmat=False),
            "the parameter sheet from",
        ),
    ],
)
def test_named_for_what_it_is(tmp_path, write, message):
    write(path := tmp_path / "table.xls")
    with pytest.raises(InputError, match=message):
        read_table(path)


def test_a_pickle_in_an_npz_is_not_run(tmp_path):
    np.savez(path := tmp_path / "t.npz", X=X, y=Y.astype(object))
    with pytest.raises(InputError, match="cannot be opened as NumPy arrays"):
        read_table(path)


@pytest.mark.parametrize("pack", [WRITERS["gz"], WRITERS["zip"]])
def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch, pack):
    pack(path := tmp_path / "t")
    monkeypatch.setitem(LIMITS, "bytes", len(CSV) - 1)
    with pytest.raises(InputError, match="once unpacked"):
        read_table(path)


PIXELS = (load_digits().images[:100] * 15).astype(np.uint8)[:, :, 1:]  # 8 × 7
DIGITS = load_digits().target[:100]


def save_images(folder, pattern, pixels=PIXELS):
    for i, (image, digit) in enumerate(zip(pixels, DIGITS, strict=False)):
        path = folder / pattern.format(digit=digit, i=i, half="train" if i % 2 else "test")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".txt":
            np.savetxt(path, image > 99, "%d", delimiter="")
        else:
            Image.fromarray(image).save(path)
    return folder


@pytest.mark.parametrize(
    "pattern", ["{digit}/{i}.png", "x/{digit}_{i}.bmp", "{half}/{digit}.{i}.pgm", "{digit}_{i}.txt"]
)
@pytest.mark.parametrize("packed", [False, True])
def test_a_folder_of_images(tmp_path, pattern, packed):
    path = save_images(tmp_path / "d", pattern)
    (path / ".DS_Store").write_text("x")
    (path / "readme.txt").write_text("digits")
    table = read_table(shutil.make_archive(tmp_path / "z", "zip", path) if packed else path)
    order = [int(Path(name).stem.replace(".", "_").split("_")[-1]) for name in table.layout.files]
    expected = (PIXELS > 99) * 255 if pattern.endswith("txt") else PIXELS
    assert (table.image_shape, table.layout.other_files) == ((8, 7), ["readme.txt"])
    np.testing.assert_array_equal(table.data, expected[order].reshape(100, -1))
    assert table.target.tolist() == DIGITS[order].tolist()


def test_predict_takes_a_folder_of_larger_images(tmp_path, capsys):
    train = save_images(tmp_path / "train", "{digit}/{i}.png")
    new = save_images(tmp_path / "new", "img{i}.jpg", PIXELS[:10].repeat(4, 1).repeat(4, 2))
    assert main(["predict", str(train), str(new), "--out", str(out := tmp_path / "o.csv")]) == 0
    assert pd.read_csv(out).set_index("file").predicted.to_dict() == {
        f"img{i}.jpg": i for i in range(10)
    }
    save_images(new, "img{i}.jpg", 255 - PIXELS[:10])
    assert main(["predict", str(train), str(new), "--out", str(out)]) == 1
    assert "same background" in capsys.readouterr().err


@pytest.mark.parametrize("what", ["pixels in a file", "pixels an image", "cells"])
def test_limits_on_pixels(tmp_path, monkeypatch, what):
    monkeypatch.setitem(LIMITS, what, 55)
    with pytest.raises(InputError, match=f"limit of 55 {what}"):
        read_table(save_images(tmp_path, "{digit}/{i}.png"))


def test_idx(tmp_path):
    def idx(array):
        return (
            bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
        )

    (path := tmp_path / "t-images-idx3-ubyte").write_bytes(idx(PIXELS))
    with pytest.raises(InputError, match="put t-labels-idx1-ubyte beside it"):
        read_table(path)
    (tmp_path / "t-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(DIGITS.astype("u1"))))
    table = read_table(path)
    np.testing.assert_array_equal(table.data, PIXELS.reshape(100, -1))
    assert table.target.astype(int).tolist() == DIGITS.tolist()


def test_pixels_in_a_table_all_stay(tmp_path):
    frame = pd.DataFrame(load_digits().data[:100]).add_prefix("p").assign(label=DIGITS)
    frame.to_csv(path := tmp_path / "t.csv")
    assert len(read_table(path).features) < len(read_table(path, image_shape="8x8").features) == 64


def test_a_pixel_is_one_number(tmp_path):
    pressures = [f"{100 + i}/{60 + i}" for i in range(len(FLOWERS))]
    FLOWERS.assign(花萼长度=pressures).to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="one number in each cell"):
        read_table(path, image_shape="2x2")


def test_matlab_flattens_images_by_columns(tmp_path):
    rows = np.array([image.ravel(order="F") for image in PIXELS])
    for arrays in ({"fea": rows, "gnd": DIGITS}, {"data": np.c_[rows, DIGITS]}):
        savemat(path := tmp_path / "faces.mat", arrays)
        table = read_table(path, label=57, image_shape="8x7")
        np.testing.assert_array_equal(table.data, PIXELS.reshape(100, -1))
        np.testing.assert_array_equal(read_new(path, table).data, table.data)


def test_no_feature_is_taken_for_classes_that_cannot_be_read(tmp_path):
    as_hdf(path := tmp_path / "t.mat")
    with pytest.importorskip("h5py").File(path, "r+") as file:
        file["y"].attrs["MATLAB_object_decode"] = 3  # as a categorical has
    with pytest.raises(InputError, match=r"classes may be in an object.*cellstr"):
        read_table(path)


HEAD = """@relation r
@attribute a real % cm
@attribute\t'b c'\t{'50%', 'x, y'}
@attribute k {p,q}
@data
"""


@pytest.mark.parametrize(
    "rows",
    [
        "1.5,'50%',p\n0,'x, y',q % a note\n",
        "1.5 \t'50%' p {2}\n0, \"x, y\", q, {0.5}\n",
        "{0 1.5}\n{1 'x, y', 2 q}, {3}\n",
    ],
)
def test_every_spelling_of_an_arff_row(tmp_path, rows):
    (path := tmp_path / "t.arff").write_text(HEAD + rows * 2)
    table = read_table(path)
    assert table.data.to_numpy().tolist() == [[1.5, "50%"], [0, "x, y"]] * 2
    assert table.target.tolist() == list("pqpq")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,'50%'", "row 6 has 2 values, but there are 3"),
        ("one,'50%',p", "row 6, column 'a': 'one' is not a number"),
        ("1,'50%',r", "'r' is not among 'p', 'q'"),
        ("{7 1}", "row 6 is not pairs"),
    ],
)
def test_a_wrong_arff_row_is_named(tmp_path, row, message):
    (path := tmp_path / "t.arff").write_text(HEAD + row)
    with pytest.raises(InputError, match=message):
        read_table(path)


def test_a_name_with_a_sharp_is_no_flag_of_orange(tmp_path):
    FLOWERS.rename(columns={"花萼长度": "C#经验"}).to_csv(path := tmp_path / "t.csv", index=False)
    assert read_table(path).features[0] == "C#经验"


def test_a_stated_encoding_reaches_the_names_in_a_zip(tmp_path):
    zipped(path := tmp_path / "t.zip", **{"AAAA.csv": b"x,y\n1,a\n2,b\n", "b.csv": CSV})
    path.write_bytes(path.read_bytes().replace(b"AAAA", "訓練".encode("big5")))
    with pytest.raises(InputError, match=r"holds '訓練\.csv'"):
        read_table(path, encoding="big5")


@pytest.mark.parametrize("ink", [0, 255])
def test_strokes_on_a_transparent_ground_are_dark_on_white(tmp_path, ink):
    table = read_table(
        save_images(tmp_path, "{digit}/{i}.png", np.stack([PIXELS * 0 + ink, PIXELS], -1))
    )
    order = [int(Path(name).stem) for name in table.layout.files]
    np.testing.assert_array_equal(table.data, 255 - PIXELS[order].reshape(100, -1))


def test_a_mat_is_read_beside_a_string_or_a_table(tmp_path):
    def element(kind, content):
        return struct.pack("<2I", kind, len(content)) + content + bytes(-len(content) % 8)

    def matrix(kind, *parts):
        return element(14, element(6, struct.pack("<2I", kind, 0)) + b"".join(parts))

    reference = matrix(
        13, element(5, struct.pack("<2i", 1, 1)), element(1, b""), element(6, bytes(4))
    )
    opaque = matrix(17, *(element(1, text) for text in (b"note", b"MCOS", b"string")), reference)
    arrays = {"X": np.random.default_rng(0).random((30, 3)), "y": np.arange(30) % 2}
    scipy.io.savemat(path := tmp_path / "t.mat", arrays)
    path.write_bytes(path.read_bytes() + opaque)
    np.testing.assert_array_equal(read_table(path).data, arrays["X"])


def test_classes_in_a_zip_are_not_named_by_a_doubtful_guess(tmp_path):
    bits = {f"{folder}/{i}.txt": b"01\n10" for folder in ("AAAA", "BBBB") for i in range(3)}
    zipped(path := tmp_path / "t.zip", **bits)
    named = path.read_bytes().replace(b"AAAA", "王喆".encode("gbk"))
    path.write_bytes(named.replace(b"BBBB", "男女".encode("gbk")))
    with pytest.raises(InputError, match=r"encoding of its names .* encoding = 'gbk'"):
        read_table(path)
    assert set(read_table(path, encoding="gbk").classes) == {"王喆", "男女"}
