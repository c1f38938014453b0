from datetime import timedelta

from plumewatch.hub.auth import sessions
from plumewatch.hub.auth.tokens import Role, Tokens


def test_only_an_idle_session_and_an_old_code_expire(journal, monkeypatch):
    tokens = Tokens(journal)
    owner, kept = tokens.accept("t", "owner", Role.ADMIN), sessions.Sessions(journal, tokens)
    busy, idle = kept.open(owner), kept.open(owner)
    kept.caller(busy)
    with journal.write() as tx:
        tx.now += sessions.IDLE_LIFE + timedelta(hours=1)
        kept.tick(tx)
    restarted = sessions.Sessions(journal, tokens)
    assert (restarted.caller(busy).name, restarted.caller(idle)) == ("owner", None)
    monkeypatch.setattr(sessions, "CODE_LIFE_S", 0)
    assert kept.redeem(kept.new_code(owner)) is None
