"""The experiment that the USPS, sonar and iris chapters share."""

from __future__ import annotations

from typing import Any

from . import wording
from .plots.accuracy import curves
from .selection import select
from .story import figure, record, table
from .sweeps import cell_hits, sweep
from .wording import TERMS


class Study:
    """The classic sweep on raw features, and the nested estimate that stands beside it."""

    def __init__(
        self,
        name: str,
        data: Any,
        cv: Any,
        ks: Any,
        metrics: Any,
        scales: Any,
        seed: int,
        **vote: Any,
    ) -> None:
        X, y = data.data, data.target
        self.name = name
        self.cells = sweep(X, y, ks, metrics, cv, **vote)
        self.nested = select(X, y, ks, metrics, scales, seed, **vote)
        tops = self.cells.loc[self.cells.groupby("metric", sort=False).correct.idxmax()]
        self.tops = list(tops.sort_values("correct", ascending=False, kind="stable").itertuples())
        self.best = self.tops[0]
        self.hits = {top.metric: cell_hits(X, y, top, cv, **vote) for top in self.tops}

    def show(self, protocol: str) -> None:
        """Show the curves and the table of cells, and record both results."""
        title = f"{TERMS[self.name]} 上{protocol}的准确率"
        figure(
            curves(self.cells, self.nested, title),
            f"{self.name}-curves",
            f"{title}随 $k$ 的变化。右侧的星号和竖线是嵌套估计及其 95% 区间。",
        )
        table(wording.grid_table(self.cells), f"{self.name}-cells", f"{title}，最高者加粗", left=0)
        record(self.cells, f"{self.name}-sweep")
        record(self.nested.summary(), f"{self.name}-nested")

    def best_cell(self) -> str:
        """Say which cell is best, with its interval."""
        ends = wording.span(wording.interval(self.hits[self.best.metric]))
        return f"{wording.best_cells(self.cells)}，95% 区间是 {ends}"

    def metrics_compared(self) -> str:
        """Test the best metric against each other one, all at their own best k."""
        if len(self.tops) == 1:
            return "本次只用了一种距离，没有可比的对象"
        first, *others = ((TERMS[top.metric], self.hits[top.metric]) for top in self.tops)
        verdicts = "；".join(wording.versus(*first, *other) for other in others)
        ks = wording.joined(f"{TERMS[top.metric]} 取 {top.k}" for top in self.tops)
        return f"每种距离取各自最好的 $k$（{ks}）做配对检验：{verdicts}"

    def trend(self) -> str:
        """Describe the best metric's curve from its peak to the largest k."""
        last = self.cells[self.cells.metric == self.best.metric].nlargest(1, "k").iloc[0]
        name = TERMS[self.best.metric]
        if last.correct == self.best.correct:
            return f"{name} 在最大的 $k$ 处仍保持最高值"
        return (
            f"{name} 的准确率从 $k = {self.best.k}$ 时的 {wording.percent(self.best.accuracy)} "
            f"降到 $k = {last.k}$ 时的 {wording.percent(last.accuracy)}"
        )

    def finding(self, protocol: str, *changes: str) -> str:
        """Sum the study up for the abstract. `changes` say how the nested estimate differs."""
        changes += ("允许缩放",) * (self.nested.scale != "none")
        after = "、".join(changes) + "后的" * bool(changes)
        return (
            f"在 {TERMS[self.name]} 上，{protocol}的最高准确率是 "
            f"{wording.percent(self.best.accuracy)}"
            f"（{TERMS[self.best.metric]}，$k = {self.best.k}$），"
            f"{after}嵌套估计是 {wording.estimate(self.nested.hits, self.nested.groups)}。"
        )
