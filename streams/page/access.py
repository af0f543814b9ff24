"""Who is asking, and what they may see. The operator sees all; for anyone else the cluster decides."""

import hmac
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from aiohttp import web

from streams.api.system import AnyKind
from streams.page.protocol import Refusal
from streams.web.server import offered_token

if TYPE_CHECKING:  # A worker should not load the Kubernetes client.
    from streams.page.reviews import Reviews, User


class Grant(NamedTuple):
    """The right to see one kind in one namespace."""

    kind: str
    namespace: str
    since: int  # The namespace was created then. Older objects belong to an earlier one of the same name.


class Scope(NamedTuple):
    """All that a tenant's question may read."""

    cluster: str
    grants: tuple[Grant, ...]


@dataclass(frozen=True)
class Tenants:
    """The one cluster whose users may sign in."""

    cluster: str
    reviews: "Reviews"
    proxy_token: str | None = field(default=None, repr=False)

    async def identify(self, request: web.Request, token: bytes) -> "User | None":
        from streams.page.reviews import User

        if not (self.proxy_token and hmac.compare_digest(token, self.proxy_token.encode())):
            return await self.reviews.user(token)
        # Two names mean that the proxy added its own header to one that the caller made up.
        names = request.headers.getall("X-Forwarded-User", [])
        if len(names) != 1 or not names[0] or len(request.headers.getall("X-Forwarded-Groups", [])) > 1:
            raise Refusal(401, "the proxy must send X-Forwarded-User once, and X-Forwarded-Groups at most once")
        groups = [group.strip() for group in request.headers.get("X-Forwarded-Groups", "").split(",")]
        return User(names[0], (*filter(None, groups), "system:authenticated"))

    async def scope(self, user: "User", kinds: Iterable[AnyKind], namespace: str | None) -> Scope:
        """A question about one namespace needs a review of that one only."""
        created = await self.reviews.namespaces()
        candidates = sorted(name for name in created if name == (namespace or name))
        grants = [
            Grant(kind.id, name, created[name])
            for kind in kinds
            for name in await self.reviews.listable(user, kind.group, kind.plural, candidates)
        ]
        return Scope(self.cluster, tuple(grants))


@dataclass(frozen=True)
class Access:
    operator_token: str | None = field(default=None, repr=False)
    tenants: Tenants | None = None

    def is_operator(self, request: web.Request) -> bool:
        if self.operator_token:
            return hmac.compare_digest(offered_token(request), self.operator_token.encode())
        return not self.tenants

    async def tenant(self, request: web.Request) -> "User | None":
        """None for the operator. Anyone else who is not a user of the cluster is refused."""
        if self.is_operator(request):
            return None
        token = offered_token(request)
        if token and self.tenants and (user := await self.tenants.identify(request, token)):
            return user
        raise Refusal(401, "the token was not accepted" if token else "a bearer token is required")
