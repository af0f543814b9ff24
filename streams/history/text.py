"""Users' text, made safe for where it is shown."""

from collections.abc import Collection, Sequence

from streams.exposition.columns import column_lines


def printable(text: str) -> str:
    """With control characters spelled out, so that a name can neither drive a terminal nor fake a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@")) else text


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """Lines of a table, less the columns that are empty."""
    return aligned_columns(list(zip(*rows, strict=True)), right)


def aligned_columns(columns: Sequence[Sequence[str]], right: Collection[int]) -> list[str]:
    used = {index: column for index, column in enumerate(columns) if any(column)}
    cells = [column if "".join(column).isprintable() else list(map(printable, column)) for column in used.values()]
    return column_lines(cells, [place for place, index in enumerate(used) if index in right])


def in_cluster(cluster: str) -> str:
    return f" (cluster {cluster})" if cluster else ""


def duration(seconds: float) -> str:
    """In its two largest units, such as 3h 20m."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    parts = [(hours // 24, "d"), (hours % 24, "h"), (minute, "m"), (second, "s")]
    first = next((place for place, (count, _) in enumerate(parts) if count), 3)
    return " ".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count) or "0s"


def is_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage")) or "hugepages-" in resource
