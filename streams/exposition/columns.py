"""Tables for the terminal. A bill can have 100,000 rows, which `tabulate` would take ten seconds to lay out."""

from collections.abc import Collection, Sequence


def table_lines(rows: Sequence[Sequence[object]]) -> list[str]:
    """Cells are shown as they are written, and None as nothing."""
    return column_lines([["" if cell is None else str(cell) for cell in each] for each in zip(*rows, strict=True)])


def column_lines(columns: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """`right` has the columns that align to the right."""
    widths = (max(map(len, column)) for column in columns)
    template = "  ".join(f"%{width if index in right else -width}s" for index, width in enumerate(widths))
    return [(template % row).rstrip() for row in zip(*columns, strict=True)]
