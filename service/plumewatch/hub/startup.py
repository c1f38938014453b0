"""Starting and stopping a hub: its storage, its fleet and its threads."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from sqlalchemy.exc import DBAPIError

from plumewatch.clock import Clock
from plumewatch.errors import InputError, UnavailableError
from plumewatch.fleet.backend import LeaderTerm, MakeBackend
from plumewatch.fleet.events import EventQueue
from plumewatch.fleet.fleet import STEP_INTERVAL_S, Fleet
from plumewatch.fleet.local import LocalBackend
from plumewatch.hub.hub import Hub
from plumewatch.hub.monitoring.disk import try_writing
from plumewatch.hub.monitoring.heartbeat import Heartbeat
from plumewatch.hub.monitoring.queued_logs import queued_logs
from plumewatch.hub.periodic import repeating
from plumewatch.hub.settings import Settings
from plumewatch.store.damage import naming_damage
from plumewatch.store.database import close_sqlite, erase_plain_copies, make_engine, open_database
from plumewatch.store.disk_queue import attempt
from plumewatch.store.folder import DataFolder, key_path, own_database
from plumewatch.store.journal import Journal
from plumewatch.store.leader_lock import LeaderLock
from plumewatch.store.site import check_database, check_site
from plumewatch.vision.detector import ModelFile
from plumewatch.worker.messages import WorkerConfig
from plumewatch.worker.verifier_files import VerifierFiles

log = logging.getLogger(__name__)

_STATS_INTERVAL_S = 1.0
_PRUNE_INTERVAL_S = 60.0
_DAMAGE_CHECK_INTERVAL_S = 3600.0
# Longer than the database keeps the session of a standby whose folder hangs as well.
_YIELD_AFTER_S = 12.0
_LAST_COMMIT_S = 1.5
_CLOSE_TIMEOUT_S = 1.0
_UNSTORED_LOGGED = 1000


@contextmanager
def open_hub(
    settings: Settings,
    url: str,
    interrupted: threading.Event,
    make_backend: MakeBackend | None = None,
    on_standby: Callable[[], object] = lambda: None,
) -> Iterator[Hub]:
    """Run a hub until the block ends. Without `make_backend`, its workers are its own children.

    Setting `interrupted` gives up the wait for the database's lock, or for the first worker.
    """
    config, events = _worker_config(settings), EventQueue()
    heartbeat = Heartbeat(settings.heartbeat_url) if settings.heartbeat_url else None
    with ExitStack() as stack:
        stack.enter_context(queued_logs())
        with naming_damage():
            folder, journal, lock = stack.enter_context(
                open_storage(settings, interrupted, on_standby, Clock())
            )
            if lock:
                events.leadership_lost = lock.leadership_lost
            term = LeaderTerm(lock.site, lock.term) if lock else LeaderTerm(secrets.randbits(62), 1)
            backend = (
                make_backend(config, term)
                if make_backend
                else LocalBackend(config, settings.workers)
            )
            fleet = Fleet(backend, events, journal.clock)
            verifier_sha256 = config.verifier.verifier_sha256() if config.verifier else None
            hub = Hub(
                settings, url, folder, journal, fleet, events, config.media_dir, verifier_sha256
            )
        if lock:
            lock.is_stuck = lambda: bool(hub.writer.problem()) or hub.disk.silent_s > _YIELD_AFTER_S
        stack.callback(_close, hub)
        hub.disk.check(wait=True)
        hub.writer.start()
        stack.callback(hub.channels.stop)
        hub.channels.start()
        stack.callback(fleet.stop)
        fleet.start(interrupted)
        stack.enter_context(repeating("supervisor", STEP_INTERVAL_S, fleet.step))
        stack.callback(hub.scenes.stop)
        hub.scenes.start()
        stack.enter_context(
            repeating("damage check", _DAMAGE_CHECK_INTERVAL_S, journal.reader.check, at_once=True)
        )
        stack.enter_context(repeating("stats event", _STATS_INTERVAL_S, hub.send_stats))
        stack.enter_context(repeating("pruning", _PRUNE_INTERVAL_S, hub.prune))
        if not hub.channels:
            log.warning("There is no channel, so alerts reach only an open console: add one")
        if heartbeat:
            beat = partial(heartbeat.beat, hub.is_watching)
            stack.enter_context(repeating("heartbeat", settings.heartbeat_s, beat))
        else:
            log.warning("There is no --heartbeat-url, so nobody is told if this machine stops")
        yield hub


@contextmanager
def open_storage(
    settings: Settings, interrupted: threading.Event, on_standby: Callable[[], object], clock: Clock
) -> Iterator[tuple[DataFolder, Journal, LeaderLock | None]]:
    """Hold a site's data folder and database until the block ends.

    With PostgreSQL, hubs share the folder, and this waits while another has the database's lock.
    """
    url = settings.database_url
    is_shared = bool(url and url.startswith("postgres"))
    with ExitStack() as stack:
        folder = DataFolder(settings.data_dir, shared=is_shared)
        stack.callback(folder.close)
        key_file = key_path(folder.path, settings.key_file)
        if not is_shared:
            own = url or own_database(folder.path)
            check_site(folder.path, own, key_file)
            engine = open_database(own, key_file)
            stack.callback(attempt, partial(close_sqlite, engine), _CLOSE_TIMEOUT_S)
            yield folder, Journal(engine, clock=clock), None
            return
        engine = make_engine(url or "", key_file)
        stack.callback(engine.dispose)

        def check() -> None:
            # The lock waits for a database that does not answer, or reports it.
            with suppress(DBAPIError):
                check_database(folder.path, engine)

        def stand_by() -> None:
            on_standby()
            # A standby with the wrong key must fail now, and not once it is needed.
            check()
            # If this hangs, the database ends its session, and no stuck hub gives way to it.
            with suppress(OSError):
                try_writing(folder.path)

        check()
        lock = LeaderLock(engine)
        stack.callback(lock.release)
        lock.take(interrupted.is_set, stand_by, settings.lost_leadership)
        check()
        erase_plain_copies(engine)
        folder.note_postgresql()
        yield folder, Journal(engine, lock, clock), lock


def _worker_config(settings: Settings) -> WorkerConfig:
    media_dir = settings.media_dir and settings.media_dir.expanduser().absolute()
    if media_dir and not media_dir.is_dir():
        raise InputError(f"--media-dir {media_dir} is not a folder")
    if not settings.scene_model.is_file():
        raise InputError(f"--scene-model {settings.scene_model} is not a file")
    return WorkerConfig(
        ModelFile.read(settings.model),
        settings.device,
        media_dir,
        settings.rules,
        settings.batching,
        settings.patrol_s,
        settings.nvdec,
        verifier=VerifierFiles.read(settings.verifier),
    )


def _close(hub: Hub) -> None:
    """Store what can still be stored, and log the rest."""
    # A writer that is stuck may hold the journal's lock. Such a stop counts as a crash.
    if hub.writer.stop():
        with suppress(UnavailableError), hub.journal.write(urgent=True) as tx:
            hub.channels.tick(tx)
            hub.downtime.end(tx)
    hub.journal.retry(_LAST_COMMIT_S)
    for files in (hub.signatures, hub.held_back, hub.archive):
        files.close()
    for event in hub.journal.unstored_events[-_UNSTORED_LOGGED:]:
        log.error("Never stored: %s at %s: %s", event.type, event.time, event.data)
