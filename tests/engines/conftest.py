import pytest

from tests.engines.cluster import INSTALLED, NAMES, cluster

FOR_SMALL_JOBS = "-XX:TieredStopAtLevel=1"  # They end before the optimising compiler repays its time.


@pytest.fixture(scope="session", autouse=True)
def engines_are_installed():
    if not (INSTALLED / "spark/pom.xml").exists():
        pytest.skip("the engines are not installed; run `make test-engines`")


@pytest.fixture(scope="session", params=NAMES)
def engine(request, tmp_path_factory):
    """Each engine in turn. Tests share it, and pytest runs all those of one engine together."""
    with cluster(request.param, tmp_path_factory.mktemp(request.param), FOR_SMALL_JOBS) as running:
        yield running
