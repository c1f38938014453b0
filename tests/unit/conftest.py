import pytest

from plumewatch.store import journal
from tests.support.network import PATIENCE_S


@pytest.fixture(autouse=True)
def patient_journal(monkeypatch):
    """A test on a simulated clock must not depend on how quick this machine's disk is."""
    monkeypatch.setattr(journal, "PATIENCE_S", PATIENCE_S)
