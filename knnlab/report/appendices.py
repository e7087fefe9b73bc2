"""The parts of a report that no chapter writes: its appendices, and notices of missing data."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from importlib.metadata import distributions, version
from typing import TYPE_CHECKING

from knnlab.present.escaping import code_block, pipe_table, text
from knnlab.system.places import CHECKOUT, KNN_CORE
from knnlab.system.timing import hardware

if TYPE_CHECKING:
    from knnlab.report.chapters import Chapter

PACKAGES = (
    "knnlab",
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "pandas",
    "matplotlib",
    "papermill",
    "nbconvert",
)


def _machine(*packages: str) -> str:
    installed = [name for name in packages if any(distributions(name=name))]  # Numba may not be
    versions = "，".join(f"{name} {version(name)}" for name in installed)
    return (
        f"- 硬件与系统：{text(hardware(), 120)}。\n"
        f"- 软件：Python {platform.python_version()}，{versions}。\n"
    )


def environment() -> str:
    """Return the chapter on the computer that builds the report."""
    return "# 实验环境\n\n" + _machine("numpy", "pandas", "matplotlib", "scikit-learn", "knnlab")


def setup(datasets: dict[str, dict[str, str]], chapters: list[Chapter]) -> str:
    """Return the appendix on the data, the seeds, the hardware and the software."""
    prose = "# 附录：实验设置\n\n" + _machine(*PACKAGES)
    values = (chapter.defaults | chapter.parameters for chapter in chapters if chapter.run)
    if seeds := dict.fromkeys(text(some["seed"]) for some in values if "seed" in some):
        prose += f"- 随机数都来自参数 `seed`，取值为 {'、'.join(seeds)}。\n"
    if names := "、".join(text(c.source.name) for c in chapters if c.has_code and not c.run):
        prose += f"- {names} 没有重新运行，印出的是笔记本里保存的输出，不一定来自上述环境。\n"
    if datasets:
        rows = [
            [d.get("title", name), d["size"], f"`{d['sha256'][:16]}`"]
            for name, d in datasets.items()
        ]
        body = pipe_table(["数据", "规模", "SHA-256（前 16 位）"], rows, [":--", ":-:", ":-:"])
        prose += (
            "- 校验和依次对特征（小端序）和类别编号（单字节）计算，与文件格式无关。\n\n"
            f"::: {{#tbl-setup .table}}\n{body}\n\n用到的数据集及其校验和\n:::"
        )
    return prose


def source() -> str:
    """Return the appendix that lists `knn_core.py`."""
    return (
        "# 附录：分类器的源代码\n\n以下是生成报告时读入的 `knn_core.py`。"
        "它按学习的顺序分为四节：完整的方法；距离与投票；分类器与回归器；向量化的搜索，初读时可以跳过。"
        "它是完整的：只要装有 NumPy、SciPy 和 scikit-learn，把它单独存成文件就能运行。"
        "它也给出了“最近”的定义，加速实现的结果必须与它逐位一致。\n\n"
        + code_block(KNN_CORE.read_text("utf-8"), "python")
    )


def notice(missing: Sequence[str]) -> str:
    """Say which data sets are missing, what stands in for them, and where to put them."""
    from knnlab.datasets.remote import REMOTE

    folder = "项目的 `data/` 文件夹" if CHECKOUT else "当前目录下的 `data/` 文件夹"
    files = "、".join(f"`{file}`" for name in missing for file in REMOTE[name].forms[0])
    return (
        f"# 摘要\n\n> **缺少 {'、'.join(missing).upper()} 数据**，"
        "用到它的各章改用 scikit-learn 自带的手写数字 Digits。"
        f"请联网后重新构建，或把 {files} 放进{folder}（也可以用环境变量 `KNN_DATA_DIR` 指定位置）。"
    )
