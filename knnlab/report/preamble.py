"""The imports and parameters that our chapters' printed code needs, so that a copy of it runs."""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence

from nbformat import NotebookNode

from knnlab.report.outline import SET_UP


def _names(code: ast.AST, context: type[ast.expr_context]) -> set[str]:
    names = (node for node in ast.walk(code) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, context)}


def _set_up(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Return the cells of parameters, and the cell of imports that follows them."""
    return cells[: 1 + next(i for i, cell in enumerate(cells) if "import " in cell.source)]


def add_preamble(cells: Sequence[NotebookNode]) -> None:
    """Make the chapter's hidden cell of imports a printed one, with just what is needed."""
    code = [cell for cell in cells if cell.cell_type == "code"]
    hidden = {"hide", "injected-parameters"}
    printed = [cell for cell in code if not hidden & set(cell.metadata.get("tags", []))]
    if not printed:
        return
    needed = _names(ast.parse("\n".join(cell.source for cell in printed)), ast.Load)
    imports: list[str] = []
    values: list[str] = []
    assigned: set[str] = set()
    before = _set_up(code)
    statements = [statement for cell in before for statement in ast.parse(cell.source).body]
    for statement in reversed(statements):  # so that an injected parameter hides its default
        if isinstance(statement, ast.Assign):
            names = _names(statement, ast.Store)
            if names & needed - assigned:
                values.insert(0, ast.unparse(statement))
                needed, assigned = needed | _names(statement, ast.Load), assigned | names
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            kept = copy.copy(statement)
            kept.names = [a for a in statement.names if (a.asname or a.name) in needed]
            imports += [ast.unparse(kept)] if kept.names else []
    cell = before[-1]
    cell.source = "\n\n".join(filter(None, ["\n".join(imports), "\n".join(values)]))
    cell.metadata["tags"] = [SET_UP]
