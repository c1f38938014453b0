"""What each tool makes of its own file. None of this needs a Docker engine."""

import subprocess
import sys
from pathlib import Path

import pytest

DOCKER = Path(__file__).parents[3] / "docker"


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_compose_publishes_on_loopback_alone_and_holds_no_secret(compose):
    assert set(compose()) == {"secrets", "plumewatch", "prometheus", "grafana"}
    services = compose("--profile", "demo")
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 3
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            assert value in services["secrets"]["command"] or not (
                "TOKEN" in name or "PASSWORD" in name
            )
        assert all(Path(v["source"]).exists() for v in service["volumes"] if v["type"] == "bind")

    def volumes(name):
        return {v["source"] for v in services[name]["volumes"] if v["type"] == "volume"}

    assert volumes("prometheus") == {"prometheus", "metrics-secret"}
    assert volumes("grafana") == {"grafana", "grafana-secret"}


def test_the_override_adds_the_gpu(compose):
    service = compose("-f", "docker-compose.yml", "-f", "docker/compose.gpu.yml")["plumewatch"]
    assert (service["build"]["target"], service["build"]["dockerfile"]) == (
        "gpu",
        "docker/Dockerfile",
    )
    assert service["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"


@pytest.mark.needs("npx")
def test_the_dockerfile_lints(tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM a\nEXPOSE b\n")
    lint = ("npx", "--yes", "--silent", "dockerfile-utils@0.16", "lint")
    assert output(*lint, tmp_path / "Dockerfile")[0] == 1
    assert output(*lint, DOCKER / "Dockerfile") == (0, "")


@pytest.mark.needs("promtool")
def test_the_prometheus_rules():
    status, said = output("promtool", "test", "rules", Path(__file__).with_name("rules_test.yml"))
    assert status == 0, said


@pytest.mark.needs("systemd-analyze")
def test_the_systemd_unit(tmp_path):
    unit = (DOCKER / "plumewatch.service").read_text().replace("/opt/plumewatch", sys.prefix)
    (tmp_path / "plumewatch.service").write_text(unit)
    assert output("systemd-analyze", "verify", tmp_path / "plumewatch.service") == (0, "")
