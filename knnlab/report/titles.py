"""Where a long title breaks. Chinese has no spaces, so the usual words of a title stand in."""

from __future__ import annotations

import re
import unicodedata

LINE = 32  # Latin characters of a title's type; a Chinese one counts twice
_STARTS = (
    "基于|实验|报告|研究|分析|算法|分类|识别|方法|设计|实现|应用|比较|数据|课程|作业|模型|近邻|及其"
    "|手写|模式|机器|学习|特征|性能|距离|度量|图像|人脸"
)
_AFTER_A_WORD = r"(?<=[\s、，：；）》的与和—])(?![\s、，：；）》的—])"
_BEFORE_A_WORD = rf"(?=[（《]|{_STARTS})(?<![（《最])(?<!实验)"
_BREAK = re.compile(f"(?:{_AFTER_A_WORD}|{_BEFORE_A_WORD})(?!(?<=[kK] )近邻|(?<=[kK])近邻)")


def width_of(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _filled(words: list[str], room: int) -> list[str]:
    lines = [""]
    for word in words:
        if lines[-1] and width_of(lines[-1] + word.rstrip()) > room:
            lines.append("")
        lines[-1] += word
    return lines


def title_lines(title: str) -> list[str]:
    """Return as few lines as can be, of about equal length, which joined give the title.

    >>> title_lines("基于近邻法的手写数字识别与距离度量比较实验报告")
    ['基于近邻法的手写数字识别与', '距离度量比较实验报告']
    """
    words = _BREAK.split(title)
    fewest = len(_filled(words, LINE))
    return next(lines for room in range(LINE + 1) if len(lines := _filled(words, room)) <= fewest)
