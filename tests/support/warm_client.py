"""`python -IS warm_client.py FOLDER ARGUMENT...`: stand in for `python ARGUMENT...`.

A fork of the server in FOLDER does the work, with this process's streams, working folder and
environment. It gets the signals that this process gets, and this one ends as the fork does.
"""

import marshal
import os
import signal
import socket
import sys

folder, *arguments = sys.argv[1:]
connection = socket.socket(socket.AF_UNIX)
connection.connect(f"{folder}/socket")
socket.send_fds(connection, [b"\0"], [0, 1, 2])
request = f"{folder}/python", arguments, os.getcwd(), dict(os.environ)  # noqa: PTH109
connection.sendall(marshal.dumps(request))

CAUGHT = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
for each in CAUGHT:
    signal.signal(each, lambda number, _: connection.send(bytes([number])))
status = marshal.load(connection.makefile("rb"))
if status < 0:
    for each in CAUGHT:
        signal.signal(each, signal.SIG_DFL)
    signal.raise_signal(-status)
sys.exit(status)
