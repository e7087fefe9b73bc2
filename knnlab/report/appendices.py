"""The parts of a report that no chapter writes: its appendices, and notices of missing data."""

from __future__ import annotations

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version

from knnlab.datasets.remote import REMOTE
from knnlab.present.escaping import code_block, pipe_table, text
from knnlab.system.places import CHECKOUT, KNN_CORE
from knnlab.system.timing import hardware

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


def _machine(packages: Sequence[str]) -> list[str]:
    versions = "，".join(f"{name} {version(name)}" for name in packages)
    return [
        f"硬件与系统：{text(hardware(), 120)}",
        f"软件：Python {platform.python_version()}，{versions}",
    ]


def environment() -> str:
    """Return the chapter on the computer that builds the report."""
    lines = _machine(["numpy", "pandas", "matplotlib", "scikit-learn", "knnlab"])
    return "# 实验环境\n\n" + "".join(f"- {line}。\n" for line in lines)


def setup(
    datasets: Mapping[str, Mapping[str, str]], seeds: Sequence[object], not_run: Sequence[str]
) -> str:
    """Return the appendix on the data, the seeds, the hardware and the software."""
    lines = _machine(PACKAGES)
    if seeds:
        lines.append(
            f"随机数都来自参数 `seed`，取值为 {'、'.join(dict.fromkeys(map(text, seeds)))}"
        )
    if not_run:
        names = "、".join(map(text, not_run))
        lines.append(f"{names} 没有重新运行，印出的是笔记本里保存的输出，不一定来自上述环境")
    table = ""
    if datasets:
        lines.append("校验和依次对特征（小端序）和类别编号（单字节）计算，与文件格式无关")
        rows = [
            [d.get("title", name), d["size"], f"`{d['sha256'][:16]}`"]
            for name, d in datasets.items()
        ]
        body = pipe_table(["数据", "规模", "SHA-256（前 16 位）"], rows, [":--", ":-:", ":-:"])
        table = f"::: {{#tbl-setup .table}}\n{body}\n\n用到的数据集及其校验和\n:::"
    return "# 附录：实验设置\n\n" + "".join(f"- {line}。\n" for line in lines) + f"\n{table}"


def source() -> str:
    """Return the appendix that lists `knn_core.py`."""
    return (
        "# 附录：分类器的源代码\n\n以下是生成报告时读入的 `knn_core.py`。"
        "它按学习的顺序分为四节：完整的方法；距离与投票；分类器与回归器；向量化的搜索，初读时可以跳过。"
        "它是完整的：只要装有 NumPy、SciPy 和 scikit-learn，把它单独存成文件就能运行。"
        "它也给出了“最近”的定义，加速实现的结果必须与它逐位一致。\n\n"
        + code_block(KNN_CORE.read_text("utf-8"), "python")
    )


def stand_in_title(heading: str, missing: Sequence[str]) -> str:
    """Return the heading of a chapter that ran on digits."""
    names = "、".join(missing).upper()
    return f"{heading.replace(f'{names} ', '')}（以 Digits 代替 {names}）"


def notice(missing: Sequence[str]) -> str:
    """Say which data sets are missing, what stands in for them, and where to put them."""
    place = "项目的 `data/` 文件夹" if CHECKOUT else "当前目录下的 `data/` 文件夹"
    files = "、".join(f"`{file}`" for name in missing for file in REMOTE[name].forms[0])
    return (
        f"> **缺少 {'、'.join(missing).upper()} 数据**，"
        "用到它的各章改用 scikit-learn 自带的手写数字 Digits。"
        f"请联网后重新构建，或把 {files} 放进{place}（也可以用环境变量 `KNN_DATA_DIR` 指定位置）。"
    )
