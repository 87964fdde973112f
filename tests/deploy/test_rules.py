import re

import pytest

from tests.deploy.files import DEPLOY, alerts, documented, load
from tests.deploy.prometheus import needs_prometheus, promtool


@needs_prometheus
@pytest.mark.parametrize("name", ["prometheus.yml", "kubernetes.yml"])
def test_promtool_accepts_the_settings_and_their_rules(name):
    promtool("check", "config", DEPLOY / "prometheus" / name)


@needs_prometheus
def test_the_alerts_pass_their_unit_tests():
    promtool("test", "rules", DEPLOY / "prometheus/rules_test.yml")


def test_each_alert_is_tested_both_firing_and_quiet():
    tested = {
        (re.search(r'alertname="(\w+)"', check["expr"])[1], bool(check["exp_samples"]))
        for case in load("prometheus/rules_test.yml")["tests"]
        for check in case["promql_expr_test"]
    }
    assert tested == {(alert["alert"], firing) for alert in alerts() for firing in (True, False)}


def test_the_manual_gives_each_alert_with_its_severity_and_action():
    assert [(name, severity, action) for name, severity, _, action in documented("Pbv")] == [
        (alert["alert"], alert["labels"]["severity"], alert["annotations"]["action"]) for alert in alerts()
    ]
