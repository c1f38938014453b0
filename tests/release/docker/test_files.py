"""What each tool makes of its own file. None of this needs a Docker engine."""

import re
import shlex
import subprocess
import sys
from importlib.metadata import files
from pathlib import Path

import pytest
import yaml

DOCKER = Path(__file__).parents[3] / "docker"


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_compose_publishes_on_loopback_alone_and_holds_no_secret(compose):
    assert set(compose()) == {"secrets", "plumewatch", "prometheus", "grafana"}
    services = compose("--profile", "demo")
    ports = [port for service in services.values() for port in service.get("ports", [])]
    published = sorted((port["host_ip"], port["target"]) for port in ports)
    assert published == [("127.0.0.1", 3000), ("127.0.0.1", 8000)]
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


def test_prometheus_is_published_on_request_and_on_loopback(compose):
    services = compose("-f", "docker-compose.yml", "-f", "docker/compose.prometheus.yml")
    (port,) = services["prometheus"]["ports"]
    assert (port["host_ip"], port["published"], port["target"]) == ("127.0.0.1", "9090", 9090)


def steps_of(target):
    """The text of a stage of the Dockerfile, after that of each stage that it needs."""
    text = re.sub(r"(?m)^#.*", "", (DOCKER / "Dockerfile").read_text())
    pattern = rf"(?ms)^FROM (\S+) AS {re.escape(target)}$(.*?)(?=^FROM|\Z)"
    if not (stage := re.search(pattern, text)):
        return ""
    needed = [stage[1], *re.findall(r"--from=(\S+)", stage[2])]
    return "".join(map(steps_of, needed)) + stage[0]


def test_tensorrt_is_in_its_own_image_alone(compose):
    added = ("-f", "docker/compose.gpu.yml", "-f", "docker/compose.tensorrt.yml")
    service = compose("-f", "docker-compose.yml", *added)["plumewatch"]
    assert service["build"]["target"] == "tensorrt"
    assert service["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"
    for target, extras, devices in [
        ("cpu", [], []),
        ("gpu", ["cuda"], ["cuda"]),
        ("tensorrt", ["cuda", "tensorrt"], ["tensorrt"]),
    ]:
        steps = steps_of(target)
        assert re.findall(r"/src/plumewatch\[(\w+)\]", steps) == extras
        assert re.findall(r"PLUMEWATCH_DEVICE=(\w+)", steps)[-1:] == devices
        assert "HEALTHCHECK" in steps
        # An environment works only with the Python that made it.
        assert len(set(re.findall(r"FROM (python:\S+)", steps))) == 1


@pytest.mark.needs("readelf")
def test_the_image_has_each_system_library_that_a_wheel_links():
    packages = ("av", "opencv-python-headless", "numpy", "rasterio", "psycopg-binary", "ray")
    paths = [file.locate() for name in packages for file in files(name) if ".so" in file.suffixes]
    linked = set(re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", *paths)[1]))
    outside = {name.partition(".so")[0] for name in linked - {path.name for path in paths}}
    # The C library, and what Debian's apt itself needs.
    in_any_debian = r"ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt|util|gcc_s|stdc\+\+|z)"
    wanted = {name for name in outside if not re.fullmatch(in_any_debian, name)}
    (installed,) = re.findall(r"apt-get install (.*)", steps_of("base"))
    assert wanted == {name.rstrip("0123456789") for name in re.findall(r"\blib\S+", installed)}


def test_no_pod_gets_variables_from_kubernetes_services():
    cluster, _ = yaml.safe_load_all((DOCKER / "kuberay.yml").read_text())
    groups = [cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]]
    assert [group["template"]["spec"].get("enableServiceLinks") for group in groups] == [False] * 3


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


def test_the_unit_prepares_the_gpu_as_root_and_starts_without_one():
    unit = (DOCKER / "plumewatch.service").read_text()
    before = [shlex.split(line) for line in re.findall(r"(?m)^ExecStartPre=(.*)", unit)]
    assert [(words[0], words[3]) for words in before] == [
        ("-+timeout", "nvidia-smi"),
        ("-+timeout", "nvidia-modprobe"),
    ]
    # systemd gives a whole start 90 s.
    assert sum(int(words[2]) for words in before) < 90
    assert "NoNewPrivileges=true" in unit
    assert re.search(r"(?m)^ExecStart=/", unit)
