"""Tables, rebuilt so that each row is full and none is wider than the page."""

import copy
import itertools
import re
import unicodedata

from bs4 import BeautifulSoup, Tag

PAGE_WIDTH, PADDING = 92, 3  # in Latin characters of a table's type
MOST_SPANNED = 1000  # as in browsers
Grid = list[list[Tag | None]]  # the cell that covers each place


def _span(cell: Tag, name: str) -> int:
    value = str(cell.get(name, "1"))
    return min(MOST_SPANNED, max(1, int(value))) if value.isdecimal() else 1


def _cells(row: Tag) -> list[Tag]:
    return list(row.find_all(["th", "td"], recursive=False))


def _grid(rows: list[Tag]) -> Grid:
    places: dict[tuple[int, int], Tag] = {}
    for i, row in enumerate(rows):
        j = 0
        for cell in _cells(row):
            while (i, j) in places:
                j += 1
            down = range(i, min(len(rows), i + _span(cell, "rowspan")))
            across = range(j, j + _span(cell, "colspan"))
            places |= dict.fromkeys(itertools.product(down, across), cell)
    width = 1 + max((j for _, j in places), default=0)
    return [[places.get((i, j)) for j in range(width)] for i in range(len(rows))]


def _header_rows(rows: list[Tag]) -> int:
    """The rows of a thead, or else the leading rows of th; and all that their cells span."""
    in_head = sum(getattr(row.parent, "name", "") == "thead" for row in rows)
    all_names = itertools.takewhile(lambda row: all(c.name == "th" for c in _cells(row)), rows)
    count = in_head or len(list(all_names))
    for i, row in enumerate(rows):
        if i < count:
            count = max([count, *(i + _span(cell, "rowspan") for cell in _cells(row))])
    return count if in_head or count < len(rows) else 0


def _name_columns(body: Grid) -> int:
    """Count the first few columns that name the rows: those of th, or those that are flush left."""
    are_names = [
        all(cell and (cell.name == "th" or cell.get("align") == "left") for cell in column)
        for column in zip(*body, strict=True)
    ]
    count = len(list(itertools.takewhile(bool, are_names)))
    return count if 0 < count < len(are_names) / 2 else 1


def _least_width(cell: Tag) -> int:
    """Return the width of a cell's longest piece that cannot be broken across lines."""
    text = cell.get_text().strip()
    width = sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in text)
    longest = max(8, *map(len, re.findall(r"[!-~]{,20}", text)))
    return min(width, longest) // _span(cell, "colspan")


def _column_groups(grid: Grid, names: int) -> list[list[int]]:
    """Return the columns of each part of a table. Each part repeats the first `names` columns."""
    columns = zip(*grid, strict=True)
    widths = [PADDING + max(_least_width(c) if c else 0 for c in cells) for cells in columns]
    groups = [list(range(names))]
    for j in range(names, len(widths)):
        if len(groups[-1]) > names and sum(widths[i] for i in [*groups[-1], j]) > PAGE_WIDTH:
            groups.append(list(range(names)))
        groups[-1].append(j)
    return groups


def _rebuilt(page: BeautifulSoup, grid: Grid, header_rows: int) -> Tag:
    """Return a table whose every row is full, which pandoc reads just as a browser does."""
    table, head, body = (page.new_tag(name) for name in ("table", "thead", "tbody"))
    for i, places in enumerate(grid):
        row = page.new_tag("tr")
        for j, cell in enumerate(places):
            if cell is None:
                row.append(page.new_tag("td"))
            elif not (i and grid[i - 1][j] is cell) and not (j and places[j - 1] is cell):
                row.append(new := copy.copy(cell))
                below = grid[i : i + _span(cell, "rowspan")]
                new["colspan"] = str(sum(other is cell for other in places))
                new["rowspan"] = str(sum(others[j] is cell for others in below))
                new.name = "th" if i < header_rows else "td"
        (head if i < header_rows else body).append(row)
    table.extend([head, body] if header_rows else [body])
    return table


def _fitted(page: BeautifulSoup, table: Tag) -> list[Tag]:
    """Return a table or, if it is too wide, several that each repeat the names of the rows."""
    rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
    grid, header_rows = _grid(rows), _header_rows(rows)
    names, tables = _name_columns(grid[header_rows:]), []
    for group in _column_groups(grid, names) if rows else []:
        tables.append(_rebuilt(page, [[row[j] for j in group] for row in grid], header_rows))
        tables[-1]["data-names"] = str(names)
    return tables


def fit_tables(page: BeautifulSoup) -> None:
    """Rebuild each table. One with a caption becomes a numbered table."""
    for table in reversed(page.find_all("table")):  # the inner ones first
        caption = table.find("caption", recursive=False)
        block = page.new_tag("div")
        block.extend(_fitted(page, table))
        if isinstance(caption, Tag) and caption.get_text().strip():
            caption.name, block["data-knnlab"] = "p", "table"
            block.append(caption.extract())
        table.replace_with(block)
