"""HTTP connections through the proxy that kubectl would use."""

import ipaddress
import re
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import urllib3


def proxy_of_environment(server: str) -> str | None:
    """HTTPS_PROXY or HTTP_PROXY, unless the server is on this machine or NO_PROXY names it."""
    address, proxies = urlsplit(server), getproxies_environment()
    direct = ["localhost", "127.0.0.0/8", "::1", *map(str.strip, proxies.get("no", "").split(","))]
    if proxy_bypass_environment(address.netloc, proxies) or any(_covers(each, address.hostname) for each in direct):
        return None
    proxy = proxies.get(address.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def pool_through(proxy: str | None, **options: Any) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager(**options)
    if proxy.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # With the `h`, the proxy looks up the server's name, as it does for kubectl.
        return SOCKSProxyManager(re.sub("^socks5:", "socks5h:", proxy), **options)
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
    return urllib3.ProxyManager(proxy, proxy_headers=headers, **options)


def _covers(entry: str, host: str | None) -> bool:
    """NO_PROXY may hold networks, such as 10.0.0.0/8, which Python's own check does not know."""
    try:
        return ipaddress.ip_address(host or "") in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return entry in (host, "*")
