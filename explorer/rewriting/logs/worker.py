"""Is the main program of a process that runs comparisons. It reads them from its input until that closes."""

import os
import pickle
import sys
from dataclasses import replace

from explorer.rewriting.logs.comparisons import Comparer


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (sys.stdin, sys.stdout):  # A user's meanings may print.
        os.dup2(nowhere, stream.fileno())

    def reply(message: object) -> None:
        pickle.dump(message, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()

    comparer = Comparer(*pickle.load(requests))
    reply("ready")
    while requests.peek():
        check = comparer.check(pickle.load(requests))
        if check.example:  # Its values are of this process's modules. Their names are enough.
            check = replace(check, example=replace(check.example, values={}))
        reply(check)


if __name__ == "__main__":
    serve()
