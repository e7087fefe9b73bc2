"""The imports and parameters that our chapters' printed code needs, so that a copy of it runs."""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence

from nbformat import NotebookNode


def _names(code: ast.AST, context: type[ast.expr_context]) -> set[str]:
    names = (node for node in ast.walk(code) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, context)}


def _set_up(cells: Sequence[NotebookNode]) -> list[ast.stmt]:
    """Return the statements of the parameters, and of the cell of imports that follows them."""
    statements: list[ast.stmt] = []
    for cell in cells:
        statements += (found := ast.parse(cell.source).body)
        if any(isinstance(statement, ast.Import | ast.ImportFrom) for statement in found):
            break
    return statements


def add_preamble(cells: Sequence[NotebookNode], imported: set[str]) -> None:
    """Put them before the first printed cell. `imported` are the names that were shown earlier."""
    code = [cell for cell in cells if cell.cell_type == "code"]
    hidden = {"hide", "injected-parameters"}
    printed = [cell for cell in code if not hidden & set(cell.metadata.get("tags", []))]
    if not printed:
        return
    needed = _names(ast.parse("\n".join(cell.source for cell in printed)), ast.Load)
    imports: list[str] = []
    values: list[str] = []
    assigned: set[str] = set()
    statements = _set_up(code[: code.index(printed[0])])
    for statement in reversed(statements):  # so that an injected parameter hides its default
        if isinstance(statement, ast.Assign):
            names = _names(statement, ast.Store)
            if names & needed - assigned:
                values.insert(0, ast.unparse(statement))
                needed, assigned = needed | _names(statement, ast.Load), assigned | names
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            kept = copy.copy(statement)
            kept.names = [a for a in statement.names if (a.asname or a.name) in needed - imported]
            imported |= {alias.asname or alias.name for alias in kept.names}
            imports += [ast.unparse(kept)] if kept.names else []
    parts = ["\n".join(imports), "\n".join(values), printed[0].source]
    printed[0].source = "\n\n".join(filter(None, parts))
