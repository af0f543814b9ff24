from tests.generated import generated_files
from tests.support.process import ROOT


def test_the_schemas_and_the_metrics_page_are_current():
    stale = [path for path, content in generated_files().items() if (ROOT / path).read_bytes() != content]
    assert stale == [], "run `make generate`"
