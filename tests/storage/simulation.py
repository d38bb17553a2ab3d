"""An object store in memory, on which jobs take turns at each request as a seed decides, and can be killed."""

import hashlib
import io
import threading
from contextlib import contextmanager, nullcontext

from beam_features import files
from beam_features.files import Current, FileInfo, patterns


class Killed(BaseException):
    pass


class Bucket:
    """As in S3, a version is a digest of the content, a rename copies and then deletes, and there is no lock."""

    def __init__(self):
        self.objects = {}
        self.before = lambda: None
        self.after_change = lambda path, old: None
        self.loses_answer = lambda: False
        """A client then sends the request again, and is told that its condition failed."""

    def _set(self, path, content):
        old = self.objects.pop(path, None)
        if content is not None:
            self.objects[path] = content
        self.after_change(path, old)

    def _get(self, path):
        self.before()
        if path not in self.objects:
            raise FileNotFoundError(2, "there is no such object")
        return self.objects[path]

    def _listed(self, prefix):
        self.before()
        return [FileInfo(path, len(content), 0) for path, content in self.objects.items() if path.startswith(prefix)]

    def _current(self, path):
        content = self.objects.get(path)
        return None if content is None else Current(content, hashlib.md5(content).hexdigest())

    def open_read(self, path):
        return io.BytesIO(self._get(path))

    @contextmanager
    def create(self, path, durable):
        yield (file := io.BytesIO())
        self.before()
        self._set(path, file.getvalue())

    def stat(self, path):
        self.before()
        return FileInfo(path, len(self.objects[path]), 0) if path in self.objects else None

    def match(self, pattern):
        return [found for found in self._listed(patterns.fixed_start(pattern)) if patterns.matches(found.path, pattern)]

    def walk(self, folder):
        return [(found.path[len(folder) + 1 :], found) for found in self._listed(f"{folder}/")]

    def files_in(self, folder):
        return [(name, found) for name, found in self.walk(folder) if "/" not in name]

    def first_children(self, folder):
        return {name.partition("/")[0] for name, _ in self.walk(folder)}

    def rename(self, moves):
        for source, target in moves:
            self._set(target, self._get(source))
        self.delete([source for source, _ in moves])

    def delete(self, paths):
        for path in paths:
            self.before()
            self._set(path, None)

    def read_current(self, path):
        self.before()
        return self._current(path)

    def swap(self, path, old, content):
        self.before()
        if self._current(path) != old:
            return False
        self._set(path, content)
        return not self.loses_answer()

    withdraw = swap

    def prune(self, folder, below):
        pass

    def lock(self, folder):
        return nullcontext()


@contextmanager
def in_place_of_all_stores(bucket):
    original, files._store = files._store, lambda _: bucket
    try:
        yield bucket
    finally:
        files._store = original


class Actor:
    def __init__(self, action, owner):
        self.action = action
        self.owner = owner
        self.requests = 0
        self.turn = threading.Semaphore(0)
        self.is_over = False
        self.was_killed = False
        self.result = None
        self.error = None


class Scheduler:
    """One actor runs at a time. Before each request, `policy(actor, alive)` names the next, or None for a kill."""

    def __init__(self, bucket, policy):
        self.actors = []
        self.running = None
        self.is_paused = False
        self._bucket = bucket
        self._policy = policy
        self._over = threading.Semaphore(0)

    def add(self, action, owner):
        self.actors.append(actor := Actor(action, owner))
        threading.Thread(target=self._live, args=[actor], daemon=True).start()

    def run(self):
        self._bucket.before = self._before_request
        self._hand_to(self.actors[0])
        assert self._over.acquire(timeout=300), "the actors wait for each other"
        self._bucket.before = lambda: None
        self.running = None

    @contextmanager
    def paused(self):
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False

    def _alive(self):
        return [actor for actor in self.actors if not actor.is_over]

    def _hand_to(self, actor):
        self.running = actor
        actor.turn.release()

    def _live(self, actor):
        actor.turn.acquire()
        try:
            actor.result = actor.action()
        except Killed:
            pass
        except BaseException as error:
            actor.error = error
        actor.is_over = True
        if alive := self._alive():
            self._hand_to(self._policy(actor, alive) or alive[0])
        else:
            self._over.release()

    def _before_request(self):
        if self.is_paused:
            return
        actor = self.running
        actor.requests += 1
        following = None if actor.was_killed else self._policy(actor, self._alive())
        if following is None:
            actor.was_killed = True
            raise Killed
        if following is not actor:
            self._hand_to(following)
            actor.turn.acquire()


def at_random(chance):
    """From a switch at every other request to a few long stalls, and in a third of the schedules with kills."""
    switches = chance.choice([0.5, 0.1, 0.04, 0.02])
    kills = chance.choice([0, 0, 0.01])

    def policy(actor, alive):
        if actor.is_over or chance.random() < switches:
            return chance.choice(alive)
        return None if chance.random() < kills else actor

    return policy


def stalling_at(request):
    """The first actor that makes so many requests waits there until all others have ended."""
    stalled = []

    def policy(actor, alive):
        if not stalled and actor.requests == request:
            stalled.append(actor)
        return (
            actor if actor in alive and actor not in stalled else ([a for a in alive if a not in stalled] or alive)[0]
        )

    return policy


def killing_at(request):
    """The same, but that actor dies."""
    killed = []

    def policy(actor, alive):
        if actor.is_over:
            return alive[0]
        if killed or actor.requests != request:
            return actor
        killed.append(actor)
        return None

    return policy
