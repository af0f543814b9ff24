import pytest

from tests.support.browser import Browser


@pytest.fixture(scope="module")
def browser(chromium, tmp_path_factory):
    with Browser(chromium, tmp_path_factory.mktemp("browser")) as browser:
        browser.resize(1360, 900)
        yield browser
