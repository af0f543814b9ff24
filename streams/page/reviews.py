"""Asks a Kubernetes API server who a caller is, and what they may list. A review that fails denies."""

import asyncio
import logging
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from hashlib import sha256
from typing import Any, TypeVar

import orjson
import urllib3
from msgspec import Struct

from streams.errors import UserError
from streams.page.expiring import Expiring
from streams.page.protocol import Refusal
from streams.watch.credentials import Credentials

log = logging.getLogger(__name__)

T = TypeVar("T")

# The API server remembers a token for 10 s itself. With both caches, a revoked right ends within a minute.
REMEMBER_SECONDS = 30
_TIMEOUT_SECONDS = 5
_CONNECTIONS = 8
_MAX_UNANSWERED = 256
_ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"


class User(Struct, frozen=True):
    name: str
    groups: tuple[str, ...] = ()
    uid: str = ""
    extra: tuple[tuple[str, tuple[str, ...]], ...] = ()


class Reviews:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "review")
        self._answers: Expiring[asyncio.Future[Any]] = Expiring(REMEMBER_SECONDS, capacity=50_000)
        self._unanswered = 0

    async def user(self, token: bytes) -> User | None:
        return await self._remembered(sha256(token).digest(), lambda: self._review_token(token))

    async def namespaces(self) -> dict[str, int]:
        """Each namespace that exists now, with the time of its creation in milliseconds."""
        return await self._remembered("namespaces", self._list_namespaces)

    async def listable(self, user: User, group: str, resource: str, namespaces: list[str]) -> list[str]:
        """Those of `namespaces` in which the user may list the resource."""

        async def may_list(namespace: str) -> bool:
            attributes = {"verb": "list", "group": group, "resource": resource, "namespace": namespace}
            key = user, group, resource, namespace
            return await self._remembered(key, lambda: self._review_access(user, attributes))

        if await may_list(""):  # in all namespaces
            return namespaces
        allowed = []
        # A few at a time, so that one caller in a large cluster does not hold up the others.
        for start in range(0, len(namespaces), _CONNECTIONS):
            some = namespaces[start : start + _CONNECTIONS]
            verdicts = await asyncio.gather(*map(may_list, some))
            allowed += [namespace for namespace, verdict in zip(some, verdicts, strict=True) if verdict]
        return allowed

    async def _remembered(self, key: Hashable, ask: Callable[[], T]) -> T:
        """Callers who ask the same at the same time share one request. A failure is not remembered."""

        def answered(answer: asyncio.Future[T]) -> None:
            self._unanswered -= 1
            if answer.cancelled() or answer.exception():
                self._answers.discard(key)

        answer: asyncio.Future[T] | None = self._answers.get(key)
        if answer is None:
            if self._unanswered >= _MAX_UNANSWERED:
                raise Refusal(429, "too many callers are being checked with the cluster: try again in a moment")
            self._unanswered += 1
            answer = asyncio.get_running_loop().run_in_executor(self._threads, ask)
            answer.add_done_callback(answered)
            self._answers.put(key, answer)
        return await asyncio.shield(answer)

    def _review_token(self, token: bytes) -> User | None:
        spec = {"token": token.decode(errors="replace")}
        status = self._request("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": spec})["status"]
        if status.get("authenticated") is not True:
            return None
        user = status["user"]
        extra = tuple((key, tuple(values)) for key, values in sorted(user.get("extra", {}).items()))
        return User(user["username"], tuple(user.get("groups", ())), user.get("uid", ""), extra)

    def _review_access(self, user: User, attributes: dict[str, str]) -> bool:
        spec = {"user": user.name, "groups": user.groups, "uid": user.uid, "extra": dict(user.extra)}
        review = {"spec": spec | {"resourceAttributes": attributes}}
        return self._request("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"] is True

    def _list_namespaces(self) -> dict[str, int]:
        listed = [each["metadata"] for each in self._request("/api/v1/namespaces")["items"]]
        return {
            each["name"]: int(datetime.fromisoformat(each["creationTimestamp"]).timestamp()) * 1000 for each in listed
        }

    def _request(self, path: str, review: object = None) -> Any:
        try:
            response = self._send(path, review)
            if response.status == 401:  # A token file or a client certificate may have been renewed.
                self._credentials = self._credentials.reloaded()
                response = self._send(path, review)
            if response.status in (200, 201):
                return orjson.loads(response.data)
            # The body is not logged, since it could quote the token under review.
            cause = f"HTTP {response.status}" + (": grant kubefold that right" if response.status == 403 else "")
        except (urllib3.exceptions.HTTPError, OSError, ValueError, UserError) as error:
            cause = str(error)
        log.warning("a caller was denied, because the request to %s failed (%s)", path, cause)
        raise Refusal(503, "the Kubernetes API server could not be asked what you may see: try again later")

    def _send(self, path: str, review: object) -> urllib3.BaseHTTPResponse:
        credentials = self._credentials
        headers = credentials.headers() | ({} if review else {"Accept": _ONLY_METADATA})
        return credentials.pool.request(
            "POST" if review else "GET",
            credentials.server + path,
            json=review,
            headers=headers,
            timeout=_TIMEOUT_SECONDS,
            redirect=False,
            retries=False,
        )
