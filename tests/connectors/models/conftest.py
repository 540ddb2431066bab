import pytest


class FakeClock:
    def __init__(self):
        self.now, self.sleeps = 1000.0, []

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    """The gateway's clock, which advances only when it sleeps or a test sets `now`."""
    monkeypatch.setattr("connectors.models.gateway.time", fake := FakeClock())
    return fake
