"""What the API's server and its client both know: paging, and how it says no."""

from typing import Annotated

from msgspec import Meta, Struct

ROOT = "/api/v1"
MAX_PAGE_ROWS = 10_000


class Paging(Struct, frozen=True, rename={"resume": "continue"}):
    page_size: Annotated[int, Meta(ge=1, le=MAX_PAGE_ROWS, description="The most rows to return.")] = 500
    resume: Annotated[str, Meta(description="`page.continue` of the page before. It lasts a minute.")] = ""


class Page(Struct, rename={"resume": "continue"}):
    total: Annotated[int, Meta(description="The rows in all pages.")]
    resume: Annotated[str | None, Meta(description="Ask again with this as `continue`. Null on the last page.")]


class Error(Struct):
    error: str


class Refusal(Exception):
    """The message is shown to the caller, so it holds no token, and no name that the caller did not give."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message
