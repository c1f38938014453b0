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
from plumewatch.cli.common import (
    AsJson,
    DatabaseUrl,
    DataDir,
    DeviceChoice,
    KeyFile,
    Model,
    Username,
    VerifierFile,
    Verify,
    ask_password,
)
from plumewatch.cli.diagnosis import Diagnosis
from plumewatch.errors import InputError
from plumewatch.hub.settings import DEFAULTS
from plumewatch.net import guard_connections


def doctor(
    camera: Annotated[str | None, typer.Option(help="Also try this camera's URL.")] = None,
    username: Username = None,
    model: Model = DEFAULTS.model,
    verifier: VerifierFile = DEFAULTS.verifier,
    verify: Verify = DEFAULTS.verify,
    device: DeviceChoice = DEFAULTS.device,
    data_dir: DataDir = DEFAULTS.data_dir,
    database_url: DatabaseUrl = None,
    key_file: KeyFile = None,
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
        yield from device_checks.gpus(model, device)
        yield from checks.model(model, verifier if verify else None, device)
        yield from checks.disk(data_dir.expanduser().absolute())
        yield from checks.database(data_dir.expanduser().absolute(), database_url, key_file)
        yield from checks.service(url, data_dir)
        if source:
            yield from checks.camera(source)

    failed = False
    for diagnosis in diagnoses():
        failed |= diagnosis.result == "FAIL"
        fix = f"\n{'':14}Fix: {diagnosis.fix}" if diagnosis.fix else ""
        line = f"{diagnosis.result:5}{diagnosis.subject:9}{diagnosis.message}{fix}"
        print(json.dumps(asdict(diagnosis)) if as_json else line, flush=True)
    raise typer.Exit(failed)
