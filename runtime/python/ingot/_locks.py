"""Locks that a forked child finds free, with what they guard in one piece."""

import os
import threading
import weakref


class Lock:
    """A fork waits until no other thread holds one."""

    def __init__(self) -> None:
        self.inner = threading.Lock()
        with _registering:
            _all.add(self)

    def __enter__(self) -> None:
        # Lets a fork that is waiting go first.
        with _registering:
            pass
        self.inner.acquire()

    def __exit__(self, *exception: object) -> None:
        self.inner.release()


_registering = threading.Lock()
_all = weakref.WeakSet[Lock]()
_held: list[Lock] = []


def _take_all() -> None:
    _registering.acquire()
    for lock in list(_all):
        lock.inner.acquire()
        _held.append(lock)


def _release_all() -> None:
    while _held:
        _held.pop().inner.release()
    _registering.release()


os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
