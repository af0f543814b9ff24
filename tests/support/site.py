"""The page's real routes on a loopback port, in this process.

with Site(site(Access(), live=...)) as server:
    assert server.get("live/queues", kind="pool").json()["rows"]
"""

import asyncio
import threading
from urllib.parse import urlencode

import urllib3

from streams.web.server import open_endpoint, process_registry, serving


def get(url, path, token=None, headers=None, **parameters):
    """One request to the API at `url`."""
    headers = urllib3.HTTPHeaderDict(headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
    query = urlencode(parameters, doseq=True)
    try:
        return urllib3.request("GET", f"{url}/api/v1/{path}?{query}", headers=headers, retries=False, timeout=60)
    except urllib3.exceptions.HTTPError as error:
        raise ConnectionError(str(error)) from None


class Site:
    def __init__(self, routes, token=None, port=0):
        endpoint, self._stop = open_endpoint(("127.0.0.1", port), token=token), threading.Event()
        self.url, self.port = endpoint.url, endpoint.listener.getsockname()[1]

        async def serve():
            async with serving(endpoint, process_registry(), lambda: None, routes):
                await asyncio.to_thread(self._stop.wait)

        self._thread = threading.Thread(target=asyncio.run, args=[serve()])
        self._thread.start()

    def get(self, path, token=None, **options):
        return get(self.url, path, token, **options)

    def stop(self):
        self._stop.set()
        self._thread.join()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
