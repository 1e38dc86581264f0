import pytest

from gatekeeper.measure.partitions import budget


@pytest.fixture(autouse=True)
def three_partitions(monkeypatch):
    """More would only make the tests slower."""
    monkeypatch.setattr(budget, "_FEW_PARTITIONS", 3)
