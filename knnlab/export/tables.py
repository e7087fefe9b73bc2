"""Tables, rebuilt so that each row is full and none is wider than the page."""

import copy
import itertools
import re

from bs4 import Tag

from knnlab.export.markup import element, width_of

PAGE_WIDTH, PADDING = 92, 3  # in Latin characters of a table's type
MOST_SPANNED = 1000  # as in browsers
OWN_CAPTION = re.compile(r"\s*[图表]\s*\d")  # which its writer has numbered
Cells = list[list[Tag]]  # the cell that covers each row and column


def _span(cell: Tag, name: str) -> int:
    value = str(cell.get(name, "1"))
    return min(MOST_SPANNED, max(1, int(value))) if value.isdecimal() else 1


def _cells(row: Tag) -> list[Tag]:
    return row.find_all(["th", "td"], recursive=False)


def _rows(table: Tag) -> list[Tag]:
    return [row for row in table.find_all("tr") if row.find_parent("table") is table]


def grid_of(table: Tag) -> Cells:
    """Return a table's cells as a browser lays them out. A gap gets an empty one."""
    rows = _rows(table)
    covered: dict[tuple[int, int], Tag] = {}
    for i, row in enumerate(rows):
        j = 0
        for cell in _cells(row):
            while (i, j) in covered:
                j += 1
            down = range(i, min(len(rows), i + _span(cell, "rowspan")))
            across = range(j, j + _span(cell, "colspan"))
            covered |= dict.fromkeys(itertools.product(down, across), cell)
    width = 1 + max((j for _, j in covered), default=0)
    return [[covered.get((i, j)) or element("td") for j in range(width)] for i in range(len(rows))]


def columns_of(table: Tag) -> Cells:
    """Return the cells of each column of a rebuilt table, but not those that span several."""
    columns = zip(*grid_of(table), strict=True)
    return [[cell for cell in column if cell["colspan"] == "1"] for column in columns]


def _header_rows(rows: list[Tag]) -> int:
    """The rows of a thead, or else the leading rows of th; and all that their cells span."""
    in_head = sum(getattr(row.parent, "name", "") == "thead" for row in rows)
    all_names = itertools.takewhile(lambda row: all(c.name == "th" for c in _cells(row)), rows)
    count = in_head or len(list(all_names))
    for i, row in enumerate(rows):
        if i < count:
            count = max([count, *(i + _span(cell, "rowspan") for cell in _cells(row))])
    return count if in_head or count < len(rows) else 0


def _name_columns(body: Cells) -> int:
    """Count the first few columns that name the rows: those of th, or those that are flush left."""
    are_names = [
        all(cell.name == "th" or cell.get("align") == "left" for cell in column)
        for column in zip(*body, strict=True)
    ]
    count = len(list(itertools.takewhile(bool, are_names)))
    return count if 0 < count < len(are_names) / 2 else 1


def _least_width(cell: Tag) -> int:
    """Return the width of a cell's longest piece that cannot be broken across lines."""
    text = cell.text.strip()
    longest = max(8, *map(len, re.findall(r"[!-~]{,20}", text)))
    return min(width_of(text), longest) // _span(cell, "colspan")


def _column_groups(grid: Cells, names: int) -> list[list[int]]:
    """Return the columns of each part of a table. Each part repeats the first `names` columns."""
    columns = zip(*grid, strict=True)
    widths = [PADDING + max(map(_least_width, cells)) for cells in columns]
    groups = [list(range(names))]
    for j in range(names, len(widths)):
        if len(groups[-1]) > names and sum(widths[i] for i in [*groups[-1], j]) > PAGE_WIDTH:
            groups.append(list(range(names)))
        groups[-1].append(j)
    return groups


def _rebuilt(grid: Cells, header_rows: int) -> Tag:
    """Return a table whose every row is full, which pandoc reads just as a browser does."""
    head, body = element("thead"), element("tbody")
    for i, cells in enumerate(grid):
        row = element("tr")
        for j, cell in enumerate(cells):
            if not (i and grid[i - 1][j] is cell) and not (j and cells[j - 1] is cell):
                row.append(new := copy.copy(cell))
                below = grid[i : i + _span(cell, "rowspan")]
                new["colspan"] = str(sum(other is cell for other in cells))
                new["rowspan"] = str(sum(others[j] is cell for others in below))
                new.name = "th" if i < header_rows else "td"
        (head if i < header_rows else body).append(row)
    columns = [element("col") for _ in grid[0]]  # without them, pandoc may make all equally wide
    return element("table", *columns, head, body)


def fit_tables(page: Tag) -> None:
    """Rebuild each table. One that is too wide becomes several, which repeat the rows' names."""
    for table in reversed(page.find_all("table")):  # the inner ones first
        block = element("div")
        if grid := grid_of(table):
            header_rows = _header_rows(_rows(table))
            names = _name_columns(grid[header_rows:])
            for group in _column_groups(grid, names):
                part = _rebuilt([[row[j] for j in group] for row in grid], header_rows)
                part["names"] = str(names)
                block.append(part)
        for caption in table.find_all("caption", recursive=False, limit=1):
            if OWN_CAPTION.match(caption.text):
                block.insert(0, element("div", *caption.contents, kind="center"))
            elif caption.text.strip():  # it gets a number
                block["class"] = "table"
                block.append(element("p", *caption.contents))
        table.replace_with(block)
