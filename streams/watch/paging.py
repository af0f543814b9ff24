"""A list, page by page. Pages are limited in bytes, since one object may be a thousand times the size of another."""

from collections.abc import Callable, Iterator
from typing import Any

from streams.watch.api import Api, ApiError, json_of, version_of

PAGE_SIZE = 500
PAGE_BYTES = 4 << 20  # Parsed, a page takes some seven times as much.
_TRIES = 10  # of one page, while the server says when to try again


def pages(api: Api, path: str, wait: Callable[[float], None]) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """The list's resourceVersion and the items, for each page. `wait` is called between requests, and may raise."""
    limit, token, tries = PAGE_SIZE, "", 0
    while True:
        try:
            data = api.page(path, limit, token, PAGE_BYTES if limit > 1 else None)
        except ApiError as error:
            if error.code == 410:
                # That says nothing about the watch, which a 410 would have given up.
                raise ApiError(0, "a list expired before its last page") from None
            tries += 1
            if not (token and error.retry_after) or tries == _TRIES:
                raise
            wait(error.retry_after)
            continue
        if data is None:
            limit = max(limit // 8, 1)
            continue
        page, size, tries = json_of(data), len(data), 0
        del data
        items, token = page.get("items") or [], page["metadata"].get("continue")
        if items:
            limit = min(max(PAGE_BYTES * 3 // 4 * len(items) // size, 1), PAGE_SIZE)
        yield version_of(page), items
        items.clear()  # so that two pages are never held at once
        if not token:
            return
        wait(0)
