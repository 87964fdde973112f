"""Two real workers under a real Prometheus, after a loss, compressions, a dead letter and requests."""

import math
import os
import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from prometheus_client import CollectorRegistry
from prometheus_client.parser import text_string_to_metric_families

from tests.broker.deployment import Deployment
from tests.deploy.files import DEPLOY, documented, panels, rules
from tests.deploy.prometheus import needs_prometheus, promtool, scraping
from tests.waiting import wait_until
from worker.demo.shop import Shop
from worker.monitoring.endpoints import endpoints

BUDGET = ("--memory", "256KiB")
GRAFANA_VARIABLES = {"$job": "pbv", "$__rate_interval": "5m", "$__range": "30m"}
KEYWORDS = {"and", "or", "unless", "by", "on", "offset"}


@pytest.fixture(scope="module")
def pair(real_broker, tmp_path_factory):
    """Partition 0 lost five offsets while no worker ran."""
    with Deployment(real_broker, tmp_path_factory.mktemp("workers"), partitions=2) as deployment:
        deployment.send([["milk"]] * 2)
        first = deployment.start(*BUDGET)
        deployment.wait_for_checkpoint()
        first.stop()
        deployment.send([["bread"]] * 5, partition=0)
        deployment.expire_input()
        workers = [deployment.spawn(*BUDGET) for _ in range(2)]
        for worker in workers:
            worker.ready()
        wait_until(lambda: all(len(worker.partitions()) == 1 for worker in workers), "a partition each")
        for number in range(16):
            deployment.client.query("watch", name=f"w{number}", every="1h", request={})
        wait_until(lambda: all(worker.samples("pbv_watch_results") for worker in workers), "a watch each")
        yield deployment, workers


@pytest.fixture(scope="module")
def prometheus(pair, tmp_path_factory):
    deployment, workers = pair
    with scraping(workers, tmp_path_factory.mktemp("prometheus")) as server:
        deployment.send([*Shop().history(datetime.now(UTC), 30_000), b"not JSON", None])
        deployment.client.query("itemsets", limit=5)
        yield server


def dashboard_expressions():
    for panel in panels():
        for target in panel["targets"]:
            yield re.sub(r"\$\w+", lambda variable: GRAFANA_VARIABLES[variable[0]], target["expr"])


def names_in(expression):
    """The metrics and labels: every word outside a string that is neither a function nor a keyword."""
    words = re.findall(r"\b[a-zA-Z_][\w:]*+(?!\s*(?:\(|by\b))", re.sub(r'"[^"]*"', "", expression))
    return set(words) - KEYWORDS


def test_the_metrics_table_lists_what_a_worker_exports(pair):
    _, workers = pair
    exported = {
        (
            family.name + ("_total" if family.type == "counter" else ""),
            family.type,
            ", ".join(sorted({label for sample in family.samples for label in sample.labels} - {"le"})),
        )
        for family in text_string_to_metric_families(workers[0].get("/metrics")[1])
        if not family.name.startswith("process_")
    }
    assert {(name, kind, labels) for name, kind, labels, _ in documented("pbv_")} == exported


@needs_prometheus
def test_promtool_finds_no_fault_in_the_metrics(pair):
    for worker in pair[1]:
        promtool("check", "metrics", input=worker.get("/metrics")[1])


@needs_prometheus
def test_every_panel_has_a_number_to_show(prometheus):
    for expression in dashboard_expressions():
        wait_until(lambda e=expression: any(map(math.isfinite, prometheus.values(e))), expression, 20)


@needs_prometheus
def test_the_first_panel_counts_the_compressions_of_both_workers(pair, prometheus):
    def agrees():
        counts = [worker.metric("pbv_compressions_total") for worker in pair[1]]
        return all(counts) and prometheus.values(next(dashboard_expressions())) == [sum(counts)]

    wait_until(agrees, "the panel to show the workers' sum")


@needs_prometheus
def test_every_rule_evaluates(prometheus):
    def health():
        return [rule["health"] for group in prometheus.get("rules")["groups"] for rule in group["rules"]]

    wait_until(lambda: "unknown" not in health(), "an evaluation")
    assert health() == ["ok"] * len(rules())


@needs_prometheus
def test_rules_and_panels_use_only_metrics_and_labels_that_exist(prometheus):
    for record in filter(None, (rule.get("record") for rule in rules())):
        wait_until(lambda record=record: prometheus.query(record), record, 20)
    known = {*prometheus.get("label/__name__/values"), *prometheus.get("labels")}
    for expression in [*dashboard_expressions(), *(rule["expr"] for rule in rules())]:
        assert set() < names_in(expression) <= known, expression


@needs_prometheus
def test_the_loss_and_the_dead_letter_alert_and_nothing_else_does(prometheus):
    def firing():
        found = [alert for alert in prometheus.get("alerts")["alerts"] if alert["state"] == "firing"]
        return len(found) >= 2 and sorted(alert["annotations"]["summary"] for alert in found)

    assert wait_until(firing, "two alerts") == [
        "5 offsets of partition 0 expired unread.",
        "Records are being rejected as malformed.",
    ]


def test_the_health_check_passes_only_while_a_worker_is_ready(pair):
    def check(port):
        env = os.environ | {"PBV_METRICS_ADDRESS": f"0.0.0.0:{port}"}
        return subprocess.run([sys.executable, DEPLOY / "healthcheck.py"], env=env, capture_output=True)

    wait_until(lambda: check(pair[1][0].port).returncode == 0, "a healthy worker")
    with endpoints(("127.0.0.1", 0), CollectorRegistry(), {"/readyz": lambda: "restoring"}) as port:
        restoring = check(port)
    assert (restoring.returncode, restoring.stdout) == (1, b"restoring\n")
    assert check(port).returncode == 1
