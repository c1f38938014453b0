from plumewatch.clock import SimulatedClock
from plumewatch.hub.auth.sessions import CODE_LIFE_S, IDLE_LIFE, Sessions
from plumewatch.hub.auth.tokens import Role, Tokens
from plumewatch.store.database import open_database
from plumewatch.store.journal import Journal


def test_only_an_idle_session_and_an_old_code_expire(database_url):
    journal = Journal(open_database(database_url), clock=(clock := SimulatedClock()))
    tokens = Tokens(journal)
    owner, sessions = tokens.accept("t", "owner", Role.ADMIN), Sessions(journal, tokens)
    busy, idle = sessions.open(owner), sessions.open(owner)
    early, late = sessions.new_code(owner), sessions.new_code(owner)
    clock.advance(CODE_LIFE_S - 1)
    assert sessions.redeem(early) == owner
    clock.advance(2)
    assert sessions.redeem(late) is None

    sessions.caller(busy)
    clock.advance(IDLE_LIFE.total_seconds())
    with journal.write() as tx:
        sessions.tick(tx)
    restarted = Sessions(journal, tokens)
    assert (restarted.caller(busy).name, restarted.caller(idle)) == ("owner", None)
