from contextlib import closing
from http.client import HTTPConnection

import pytest

from streams.web.server import open_endpoint, process_registry, serving_in_background


@pytest.mark.parametrize(("reason", "status", "hangs_up"), [(None, 200, False), ("behind", 503, True)])
def test_a_worker_that_is_not_ready_hangs_up_so_that_the_service_can_choose_another(reason, status, hangs_up):
    endpoint = open_endpoint(("127.0.0.1", 0))
    with (
        serving_in_background(endpoint, process_registry(), lambda: reason),
        closing(HTTPConnection(*endpoint.listener.getsockname(), timeout=30)) as connection,
    ):
        connection.request("GET", "/readyz")
        response = connection.getresponse()
        assert (response.status, response.will_close) == (status, hangs_up)
