"""`plumewatch doctor`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

import typer

from plumewatch.cameras.address import Address
from plumewatch.cameras.source import Source
from plumewatch.cli import checks, device_checks
from plumewatch.cli.client import ServiceUrl
from plumewatch.cli.common import AsJson, Username, ask_password, with_settings
from plumewatch.cli.diagnosis import Diagnosis
from plumewatch.errors import InputError
from plumewatch.hub.settings import Settings
from plumewatch.net import guard_connections


@with_settings("model", "verifier", "verify", "device", "data_dir", "database_url", "key_file")
def doctor(
    camera: Annotated[str | None, typer.Option(help="Also try this camera's URL.")] = None,
    username: Username = None,
    *,
    settings: Settings,
    url: ServiceUrl = None,
    as_json: AsJson = False,
) -> None:
    """Check the GPU, models, disk, database, service and a camera, and say what to fix."""
    guard_connections()
    source = Source(Address.parse(camera, username, ask_password(username))) if camera else None
    if source and source.address.is_file:
        raise InputError("--camera takes a live camera; `plumewatch replay` reads a file")

    def diagnoses() -> Iterator[Diagnosis]:
        yield device_checks.runtime()
        yield from device_checks.gpus(settings.model, settings.device)
        yield from checks.model(settings.model, settings.verifier, settings.device)
        folder = settings.data_dir.expanduser().absolute()
        yield from checks.disk(folder)
        yield from checks.database(folder, settings.database_url, settings.key_file)
        yield from checks.service(url, settings.data_dir)
        if source:
            yield from checks.camera(source)

    failed = False
    for diagnosis in diagnoses():
        failed |= diagnosis.result == "FAIL"
        fix = f"\n{'':14}Fix: {diagnosis.fix}" if diagnosis.fix else ""
        line = f"{diagnosis.result:5}{diagnosis.subject:9}{diagnosis.message}{fix}"
        print(json.dumps(asdict(diagnosis)) if as_json else line, flush=True)
    raise typer.Exit(failed)
