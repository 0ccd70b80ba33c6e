"""Ctrl-C, pressed by another thread."""

import itertools
import signal
import threading
from contextlib import contextmanager

import pytest


@contextmanager
def stopped_by_ctrl_c(when=lambda: True, presses=1):
    """The block must end in the KeyboardInterrupt of the last of `presses` handled signals.

    Signals are sent while `when()` holds. Those that native code leaves waiting merge into one.
    """
    handled, ended = itertools.count(1), threading.Event()

    def handle(*_):
        if next(handled) == presses:
            raise KeyboardInterrupt

    def press():
        while not ended.wait(0.01):
            if when():
                signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, handle)
    presser = threading.Thread(target=press)
    try:
        with pytest.raises(KeyboardInterrupt):
            presser.start()
            yield
    finally:
        ended.set()
        presser.join()
        signal.signal(signal.SIGINT, previous)
