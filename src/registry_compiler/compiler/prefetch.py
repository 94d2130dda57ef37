"""Reading YAML is a third of a large compile, so a second process does it while this one validates."""

import marshal
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from registry_compiler.source.reader import Flaw, has_json_name, read

# Below this many files a second process costs more than it saves.
WORTHWHILE = 200

Source = Callable[[], Iterable[tuple[str, bytes | None]]]


def read_ahead(source: Source, count: int) -> Iterator[tuple[str, bytes | None, Any]]:
    """Each of `count` paths and its bytes, with its data if that has been read without a flaw, and otherwise None."""
    done = 0
    if count >= WORTHWHILE and hasattr(os, "fork") and (os.cpu_count() or 1) > 1 and threading.active_count() == 1:
        for item in _from_child(source):
            done += 1
            yield item
    # Whatever a child that died did not deliver is done here.
    for path, data in islice(source(), done, None) if done < count else ():
        yield path, data, None


def _from_child(source: Source) -> Iterator[tuple[str, bytes | None, Any]]:
    """The pipe bounds how far the child runs ahead, and ends it when this process ends."""
    from multiprocessing import get_context

    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work() -> None:
        receiver.close()
        with suppress(BaseException):
            for path, data in source():
                sender.send_bytes(marshal.dumps((path, data, _data(path, data))))

    context.Process(target=work, daemon=True).start()
    sender.close()
    with receiver, suppress(EOFError, OSError):
        while True:
            yield marshal.loads(receiver.recv_bytes())


def _data(path: str, data: bytes | None) -> Any:
    with suppress(Flaw):
        value, flaws = read(data or b"", is_json=has_json_name(path))
        return None if flaws else value
    return None
