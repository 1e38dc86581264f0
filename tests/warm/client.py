"""Sends its arguments, folder, environment and streams to the server, and exits as the run did."""

import marshal
import os
import socket
import sys

CRASHED = 70

with socket.socket(socket.AF_UNIX) as channel:
    channel.connect(sys.argv[1])
    socket.send_fds(channel, [b"\0"], [0, 1, 2])
    channel.sendall(marshal.dumps((sys.argv[2:], os.getcwd(), dict(os.environ))))  # noqa: PTH109
    channel.shutdown(socket.SHUT_WR)
    code = channel.recv(1)
sys.exit(code[0] if code else CRASHED)
