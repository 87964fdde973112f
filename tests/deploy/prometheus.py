"""A real Prometheus with the settings in deploy/, pointed at local workers, and its promtool."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
import yaml

from tests.broker.local import free_port
from tests.deploy.files import DEPLOY, load
from tests.waiting import wait_until

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="needs prometheus and promtool on PATH: install Prometheus",
)


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    def __init__(self, port):
        self._port = port

    def get(self, endpoint, **parameters):
        """None until the server is up."""
        try:
            http = HTTPConnection("127.0.0.1", self._port, timeout=10)
            http.request("GET", f"/api/v1/{endpoint}?{urlencode(parameters)}")
            response = http.getresponse()
            body = response.read()
        except OSError:
            return None
        assert response.status in (200, 503), (parameters, body)
        return json.loads(body)["data"] if response.status == 200 else None

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def values(self, expression):
        return [float(series["value"][1]) for series in self.query(expression)]


@contextmanager
def scraping(workers, folder):
    settings = load("prometheus/prometheus.yml")
    settings["global"] = {"scrape_interval": "250ms", "evaluation_interval": "250ms"}
    settings["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in settings["rule_files"]]
    (job,) = settings["scrape_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{worker.port}" for worker in workers]}]
    config, log_path, port = folder / "prometheus.yml", folder / "prometheus.log", free_port()
    config.write_text(yaml.safe_dump(settings))
    flags = [
        f"--config.file={config}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    server = Prometheus(port)

    def has_scraped_all():
        assert process.poll() is None, log_path.read_text()
        return server.get("query", query="up") and server.values("sum(up)") == [len(workers)]

    with log_path.open("w") as log, subprocess.Popen(["prometheus", *flags], stderr=log) as process:
        try:
            wait_until(has_scraped_all, "Prometheus to scrape every worker")
            yield server
        finally:
            process.kill()
