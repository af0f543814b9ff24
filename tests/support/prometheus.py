"""A real Prometheus server.

with Prometheus(tmp_path, [job("kubefold", "127.0.0.1:8000")]) as prometheus:
    eventually(lambda: prometheus.query("up == 1"))        # [({"job": "kubefold", ...}, 1.0)]
    prometheus.value("sum(kueue_admitted_workloads_total)")

To serve blocks made by promtool, put them in `prometheus.data_dir` (DIRECTORY/data) before it starts.
"""

import json
from pathlib import Path
from urllib.parse import urlencode

from tests.support.process import Server, free_port, scrape
from tests.support.tools import tool


def job(name, *targets, **settings):
    """A scrape config for HOST:PORT targets that keeps the labels they serve."""
    return {"job_name": name, "honor_labels": True, "static_configs": [{"targets": targets}]} | settings


class Prometheus(Server):
    def __init__(self, directory, scrape_configs=(), rule_files=(), interval="1s"):
        directory = Path(directory)
        self.data_dir = directory / "data"
        self.data_dir.mkdir(parents=True, exist_ok=True)
        config = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "scrape_configs": scrape_configs,
            "rule_files": [str(Path(file).absolute()) for file in rule_files],
        }
        config_file = directory / "prometheus.yml"
        config_file.write_text(json.dumps(config, default=str))
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        super().__init__(
            [
                tool("prometheus"),
                f"--config.file={config_file}",
                f"--web.listen-address={address}",
                f"--storage.tsdb.path={self.data_dir}",
                "--storage.tsdb.retention.time=100y",
            ],
            directory / "prometheus.log",
            ready=lambda: scrape(f"{self.url}/-/ready"),
        )

    def api(self, endpoint, **parameters):
        """The data of any call under /api/v1, such as `api("targets")`."""
        return json.loads(scrape(f"{self.url}/api/v1/{endpoint}?{urlencode(parameters)}"))["data"]

    def query(self, expression, time=None):
        """An instant vector as (labels, value) pairs, at `time` in Unix seconds or now."""
        data = self.api("query", query=expression, **({} if time is None else {"time": time}))
        return [(series["metric"], float(series["value"][1])) for series in data["result"]]

    def value(self, expression, time=None):
        """The value of an expression that must give exactly one series."""
        result = self.query(expression, time)
        assert len(result) == 1, f"{expression} gave {result}"
        return result[0][1]
