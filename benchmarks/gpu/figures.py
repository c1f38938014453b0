"""The file of results, to which each figure is added as soon as it is known."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figures:
    """One step's lines in the file of results. Each is a JSON object that names the step."""

    path: Path
    step: str

    def add(self, **values: object) -> None:
        print(", ".join(f"{name}: {value}" for name, value in values.items()), flush=True)
        with self.path.open("a") as file:
            print(json.dumps({"step": self.step, **values}), file=file)
