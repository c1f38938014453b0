"""The settings, and the options that are made from them."""

import os

import pytest
import typer
from pydantic import ValidationError
from typer.testing import CliRunner

from plumewatch.cli.common import EVERY_SETTING, with_settings
from plumewatch.errors import InputError
from plumewatch.hub.settings import DEFAULTS, Settings
from plumewatch.worker.messages import Batching

SECRET = "hunter2"


@pytest.fixture
def parse(monkeypatch):
    """Reads options and variables as `serve` does, and gives the settings or the error."""
    for name in [name for name in os.environ if name.startswith("PLUMEWATCH_")]:
        monkeypatch.delenv(name)

    def read(line="", **variables):
        app, made = typer.Typer(), []
        app.command()(with_settings(*EVERY_SETTING)(lambda settings: made.append(settings)))
        result = CliRunner().invoke(app, line, env=variables | {"COLUMNS": "200"})
        return made[0] if made else f"{result.output}{result.exception}"

    return read


def test_without_options_the_defaults_hold(parse):
    assert parse() == DEFAULTS
    assert (DEFAULTS.host, DEFAULTS.port, DEFAULTS.keep_days) == ("127.0.0.1", 8000, 90)


def test_an_option_goes_before_its_variable_and_reaches_its_part(parse):
    settings = parse(
        "--keep-days 5 --no-verify --batch-size 2 --remind-after-s 7 --resolve-after-s 9",
        PLUMEWATCH_KEEP_DAYS="6",
        PLUMEWATCH_KEEP_GB="0.5",
        PLUMEWATCH_DISMISS_FOR_S="0",
        PLUMEWATCH_WORKERS="",
    )
    assert (settings.keep_days, settings.keep_gb, settings.batching) == (5, 0.5, Batching(size=2))
    assert (settings.remind_after_s, settings.dismiss_for_s) == (7, 0)
    assert (settings.rules.resolve_after_s, settings.verifier, settings.workers) == (9, None, None)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--port 65536", "'--port'"),
        ("--batch-size 0", "'--batch-size'"),
        ("--keep-gb inf", "must be a finite number"),
        ("--patrol-s nan", "'--patrol-s'"),
        ("--host ''", "--host is empty"),
        ("--tls-key a.pem", "--tls-key needs --tls-cert"),
        ("--ray 127.0.0.1:1 --workers 1", "not --workers"),
        (f"--public-url https://a:{SECRET}@example.org", "--public-url must look like"),
        ("--lost-leadership", "No such option"),
    ],
)
def test_a_bad_option_is_named_and_no_secret_is_quoted(parse, line, words):
    error = parse(line, PLUMEWATCH_DATABASE_URL=f"postgresql://a:{SECRET}@db/a")
    assert (words in error, SECRET in error) == (True, False), error


def test_a_secret_is_in_no_help_repr_or_error(parse):
    urls = {"database_url": f"postgresql://a:{SECRET}@db/a", "heartbeat_url": f"http://a/{SECRET}"}
    shown = parse("--help", **{f"PLUMEWATCH_{name.upper()}": url for name, url in urls.items()})
    assert "PLUMEWATCH_HEARTBEAT_URL" in shown
    with pytest.raises(ValidationError) as invalid:
        Settings(database_url=[SECRET])
    with pytest.raises(InputError) as clash:
        Settings(host="", **urls)
    assert SECRET not in f"{shown}{Settings(**urls)!r}{invalid.value}{clash.value}"


def test_the_model_itself_reads_no_variable(monkeypatch):
    monkeypatch.setenv("PLUMEWATCH_DATABASE_URL", "postgresql://db/a-real-site")
    monkeypatch.setenv("PLUMEWATCH_PORT", "tcp://10.0.0.11:8000")
    assert Settings() == DEFAULTS
