"""What can be checked of the image, the Compose stack and the Kubernetes manifests without running them."""

import re
import shutil
import subprocess
import tomllib

import pytest
import typer
from packaging.requirements import Requirement

from tests.broker.deployment import ROOT
from tests.deploy.files import DEPLOY, documented, load, panels
from worker.cli import app
from worker.text import parse_size

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SERVICES = load("compose.yaml")["services"]
POD = load("kubernetes/deployment.yaml")["spec"]["template"]
(CONTAINER,) = POD["spec"]["containers"]
POD_VARIABLES = {variable["name"]: variable["value"] for variable in CONTAINER["env"]}
RUN = typer.main.get_command(app).commands["run"]
SERVE = typer.main.get_command(app).commands["serve"]
EXPLORER = load("kubernetes/explorer.yaml")["spec"]["template"]


def compose_command():
    for command in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "version"], capture_output=True).returncode
        ):
            return command
    pytest.skip("needs `docker compose` or `docker-compose`")


def test_compose_accepts_its_file():
    command = [*compose_command(), "--file", DEPLOY / "compose.yaml", "config", "--quiet"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_compose_publishes_ports_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert len({port.split(":")[1] for port in ports}) == len(ports)
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_compose_mounts_folders_that_exist_and_scrapes_each_worker():
    mounts = [mount.split(":")[0] for service in SERVICES.values() for mount in service.get("volumes", [])]
    assert all((DEPLOY / mount).is_dir() for mount in mounts if mount.startswith("."))
    (job,) = load("prometheus/prometheus.yml")["scrape_configs"]
    assert job["static_configs"][0]["targets"] == [f"{n}:9464" for n in SERVICES if n.startswith("worker")]


def test_every_image_has_a_full_version():
    images = [service["image"] for service in SERVICES.values() if "image" in service]
    for image in [*images, re.search(r"^FROM (\S+)", DOCKERFILE, re.MULTILINE)[1]]:
        assert re.search(r":v?\d+\.\d+\.\d+", image), image
    assert load("kubernetes/kustomization.yaml")["images"][0]["newTag"] == PROJECT["version"]


def test_the_pins_satisfy_the_project_and_its_extras_for_kafka():
    lines = [line for line in (DEPLOY / "requirements.txt").read_text().splitlines() if line[0] != "#"]
    assert all(re.fullmatch(r"[a-z0-9-]+==[\w.]+", line) for line in lines)
    pins = dict(line.split("==") for line in lines)
    extras = PROJECT["optional-dependencies"]
    for needed in map(Requirement, PROJECT["dependencies"] + extras["msk"] + extras["registry"]):
        assert pins[needed.name] in needed.specifier, needed


def test_the_build_context_holds_what_the_dockerfile_copies():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.MULTILINE)
    sources = {source for copy in copies for source in copy.split()}
    assert sources == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / source).exists() for source in sources)


@pytest.mark.parametrize("name", ["Dockerfile", "compose.yaml", "kubernetes/deployment.yaml"])
def test_every_variable_is_an_option(name):
    used = set(re.findall(r"\bPBV_[A-Z_]+", (DEPLOY / name).read_text()))
    assert set() < used <= {option.envvar for option in RUN.params + SERVE.params}


def test_every_flag_that_an_alert_recommends_is_an_option_of_run():
    used = set(re.findall(r"--[a-z-]+", (DEPLOY / "prometheus/rules.yml").read_text()))
    assert set() < used <= {flag for option in RUN.params for flag in option.opts}


@pytest.mark.parametrize(
    ("arguments", "variables"),
    [
        (CONTAINER["args"], POD_VARIABLES),
        (SERVICES["worker-1"].get("command", ["run"]), SERVICES["worker-1"]["environment"]),
    ],
    ids=["kubernetes", "compose"],
)
def test_run_accepts_the_arguments_and_values(arguments, variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert arguments[0] == "run"
    RUN.make_context("run", arguments[1:])


def test_the_pods_memory_follows_its_budget():
    memory, queries = (parse_size(POD_VARIABLES[name], name) for name in ("PBV_MEMORY", "PBV_QUERY_MEMORY"))
    request, limit = (
        parse_size(CONTAINER["resources"][kind]["memory"] + "B", kind) for kind in ("requests", "limits")
    )
    idle = int(re.search(r"Idle \| About (\d+) MiB", (ROOT / "docs/operations.md").read_text())[1])
    page = (ROOT / "docs/deployment.md").read_text()
    assert (request, limit) == ((idle << 20) + 1.5 * memory, (512 << 20) + 2 * memory + queries)
    assert re.search(rf"Request \| {idle} MiB .* {request >> 20:,} MiB", page)
    assert re.search(rf"Limit \| 512 MiB .* {limit >> 20:,} MiB", page)


def test_the_pod_fits_the_image_and_every_selector_finds_it():
    assert f"\nUSER {POD['spec']['securityContext']['runAsUser']}\n" in DOCKERFILE
    assert f"PBV_METRICS_ADDRESS=0.0.0.0:{CONTAINER['ports'][0]['containerPort']} " in DOCKERFILE
    assert f"KERNEL_CACHE={CONTAINER['volumeMounts'][0]['mountPath']} " in DOCKERFILE
    for name in load("kubernetes/kustomization.yaml")["resources"]:
        selector = load(f"kubernetes/{name}")["spec"]["selector"]
        assert (
            selector.get("matchLabels", selector)
            == (EXPLORER if "explorer" in name else POD)["metadata"]["labels"]
        )


def test_the_explorer_listens_on_its_port_and_takes_its_token_from_a_secret():
    (container,) = EXPLORER["spec"]["containers"]
    variables = {variable["name"]: variable for variable in container["env"]}
    assert container["args"] == SERVICES["explorer"]["command"] == ["serve"]
    assert variables.keys() <= {option.envvar for option in SERVE.params}
    assert "secretKeyRef" in variables["PBV_TOKEN"]["valueFrom"]
    assert variables["PBV_ADDRESS"]["value"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"
    assert EXPLORER["metadata"]["labels"] != POD["metadata"]["labels"]


def test_the_dashboard_shows_every_metric():
    shown = " ".join(target["expr"] for panel in panels() for target in panel["targets"])
    assert [name for name, *_ in documented("pbv_") if name not in shown] == []


def test_the_dashboard_leads_with_compressions_latency_and_lag():
    in_order = sorted(panels(), key=lambda panel: (panel["gridPos"]["y"], panel["gridPos"]["x"]))
    assert [panel["title"] for panel in in_order[:3]] == ["Compressions", "Request latency", "Lag"]
