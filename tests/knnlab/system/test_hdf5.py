"""Only an HDF5 file needs h5py."""

import sys

import pytest

from knnlab import read_table
from knnlab.system.errors import InputError


def test_without_h5py(monkeypatch, tmp_path, samples):
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert len(read_table(samples / "flowers.csv").data) == 30
    (tmp_path / "a.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(512))
    with pytest.raises(InputError, match="pip install h5py"):
        read_table(tmp_path / "a.mat")
