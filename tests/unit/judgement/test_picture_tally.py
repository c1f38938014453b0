import random

from plumewatch.judgement.tamper import TamperKind
from plumewatch.judgement.tamper.tally import StatsCollector, Verdict


def test_any_rhythm_that_is_spoilt_most_of_the_time_is_one_fault_that_ends():
    rng = random.Random(0)
    for _ in range(60):
        sound = rng.randint(1, 9)
        rhythm = [Verdict(rng.choice(list(TamperKind))) for _ in range(rng.randint(sound + 1, 14))]
        tally, standing = StatsCollector(), []
        for verdict in ((rhythm + [Verdict(None)] * sound) * 40)[:120]:
            tally.add(verdict)
            standing.append(bool(tally.trouble))
        assert any(standing[:30])
        assert all(standing[45:])
        for _ in range(15):
            tally.add(Verdict(None))
        assert tally.trouble is None


def test_doubtful_verdicts_count_only_in_a_row():
    tally, doubtful = StatsCollector(), Verdict(TamperKind.TURNED_AWAY, is_sure=False)
    for verdict in ([doubtful] * 15 + [Verdict(None)]) * 3 + [doubtful] * 15:
        tally.add(verdict)
        assert tally.trouble is None
    tally.add(doubtful)
    assert tally.trouble == "turned_away"
