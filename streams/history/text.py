"""Users' text, made safe for where it is shown."""

from collections.abc import Collection, Sequence

from streams.exposition.columns import table_lines


def printable(text: str) -> str:
    """With control characters spelled out, so that a name can neither drive a terminal nor fake a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@")) else text


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """Lines of a table, less the columns that are empty."""
    used = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
    cells = [[printable(row[index]) for index in used] for row in rows]
    return table_lines(cells, [place for place, index in enumerate(used) if index in right])
