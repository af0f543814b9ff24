"""Tables for the terminal."""

from collections.abc import Collection, Sequence

from tabulate import tabulate


def table_lines(rows: Sequence[Sequence[object]], right: Collection[int] = ()) -> list[str]:
    """Cells are shown as they are written, and None as nothing. `right` has the columns that align to the right."""
    sides = ["right" if index in right else "left" for index in range(len(rows[0]))] if rows else []
    return tabulate(rows, tablefmt="plain", disable_numparse=True, colalign=sides).split("\n")
