"""Jobs that commit at the same moment, on servers that `test_conditions.py` shows to keep their conditions."""

from collections import Counter

import pytest

from tests.storage.jobs import Job
from tests.storage.test_races import check_that_one_wins

pytestmark = pytest.mark.peers


@pytest.mark.parametrize(("scheme", "races"), [("s3", 200), ("azfs", 10)])
def test_of_two_racing_overwrites_one_wins_whole(root, races):
    winners = Counter()
    for race in range(races):
        jobs = [Job(f"one{race}", 1), Job(f"two{race}", 1 + race % 2)]
        winners[check_that_one_wins(root, jobs)] += 1
    assert races < 100 or len(winners) == 2, "the jobs did not race"
