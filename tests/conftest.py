import os

import pytest
from hypothesis import HealthCheck, settings

from tests.broker import choice, shared
from tests.broker.deployment import Deployment

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        shared.begin()
        config.add_cleanup(shared.end)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More than there are cores, since the tests on Kafka mostly wait."""
    return min(os.cpu_count() + 2, 12)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A module's own fixtures are set up in one process only. Slow tests start first, so none ends alone."""
    for item in items:
        definitions = (found[-1] for found in item._fixtureinfo.name2fixturedefs.values())
        if "three_brokers" in item.fixturenames:  # several trickles at once would swamp a small machine
            item.add_marker(pytest.mark.xdist_group("three-brokers"))
        elif any(definition.scope == "module" for definition in definitions):
            item.add_marker(pytest.mark.xdist_group(item.module.__name__))
    items.sort(key=lambda item: not {"broker", "maven"} & set(item.fixturenames))


def pytest_report_header():
    return f"broker: {choice.chosen()}"


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if choice.chosen() == "maven":
        yield choice.Broker.local(shared.address_of(nodes=1))
        return
    with choice.running_broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(scope="session")
def real_broker(broker):
    if not broker.real:
        pytest.skip("needs real Kafka: start a Docker engine, or install Java 17 and Maven")
    return broker


@pytest.fixture(scope="session")
def maven():
    """For tests that start a broker of their own, to restart it or to secure it."""
    if choice.chosen() == "embedded" or not (choice.has_maven() or choice.chosen() == "maven"):
        pytest.skip("needs a broker of its own: install Java 17 and Maven")


@pytest.fixture(scope="session")
def three_brokers(maven):
    return choice.Broker.local(shared.address_of(nodes=3))


@pytest.fixture
def deploy(tmp_path):
    """Makes deployments, and shows their workers' logs if the test fails."""
    made = []

    def make(broker, **options):
        made.append(Deployment(broker, tmp_path, **options))
        return made[-1]

    yield make
    for deployment in made:
        deployment.close()
        for worker in deployment.workers:
            print(worker.log)


@pytest.fixture
def deployment(deploy, broker):
    return deploy(broker)


@pytest.fixture
def real(deploy, real_broker):
    """A deployment on real Kafka."""
    return deploy(real_broker)


@pytest.fixture
def busy(deploy, three_brokers):
    """A deployment on three brokers, whose input keeps coming."""
    deployment = deploy(three_brokers)
    deployment.trickle.start()
    return deployment
