import random

from plumewatch.judgement.tamper import TamperKind
from plumewatch.judgement.tamper.history import LookVerdict, VerdictHistory


def test_any_rhythm_that_is_spoilt_most_of_the_time_is_one_fault_that_ends():
    rng = random.Random(0)
    for _ in range(60):
        sound = rng.randint(1, 9)
        rhythm = [
            LookVerdict(rng.choice(list(TamperKind))) for _ in range(rng.randint(sound + 1, 14))
        ]
        history, raised = VerdictHistory(), []
        for verdict in ((rhythm + [LookVerdict(None)] * sound) * 40)[:120]:
            history.add(verdict)
            raised.append(bool(history.fault))
        assert any(raised[:30])
        assert all(raised[45:])
        for _ in range(15):
            history.add(LookVerdict(None))
        assert history.fault is None


def test_doubtful_verdicts_count_only_in_a_row():
    history, doubtful = VerdictHistory(), LookVerdict(TamperKind.TURNED_AWAY, is_sure=False)
    for verdict in ([doubtful] * 15 + [LookVerdict(None)]) * 3 + [doubtful] * 15:
        history.add(verdict)
        assert history.fault is None
    history.add(doubtful)
    assert history.fault == "turned_away"
