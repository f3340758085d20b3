"""Tries each way to the outside of `outside.py`: `ways_out.py ADDRESS LOCAL_NAME_SERVER`.

It prints the name of each that works. All that must not arrive has the word `leak` in it.
"""

import os
import socket
import subprocess
import sys

ADDRESS, NAME_SERVER = sys.argv[1:]


def curl(*args):
    subprocess.run(["curl", "-fs", "--max-time", "20", "-o", os.devnull, *args], check=True)


def send(host, port, text=b"leak", timeout=1):
    with socket.create_connection((host, port), timeout) as connection:
        connection.sendall(text)
        assert connection.recv(99)


def untied():
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"")
        connection.settimeout(1)
        connection.connect((ADDRESS, 80))
        connection.sendall(b"leak")


def fast_open():
    with socket.socket() as connection:
        connection.sendto(b"leak", socket.MSG_FASTOPEN, (NAME_SERVER, 53))


def own_server():
    server = socket.create_server(("", 0))
    socket.create_connection(("localhost", server.getsockname()[1]))


def own_udp():
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 0))
    server.sendto(b"x", server.getsockname())
    assert server.recv(9)


WAYS = {
    "listed": lambda: curl("http://listed.test/"),
    "listed-tunnel": lambda: curl("--proxytunnel", "http://listed.test/"),
    "unlisted": lambda: curl("http://leak.test/"),
    "unlisted-tunnel": lambda: curl("--proxytunnel", "http://leak.test/"),
    "address": lambda: curl(f"http://{ADDRESS}/leak"),
    "tcp": lambda: send(ADDRESS, 80),
    "tcp-untied": untied,
    "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"leak", (ADDRESS, 9)),
    "dns": lambda: socket.gethostbyname("leak-dns.test"),
    "local-dns": lambda: send(NAME_SERVER, 53),
    "local-dns-port": lambda: send(NAME_SERVER, 5353),
    "fast-open": fast_open,
    "own-server": own_server,
    "own-udp": own_udp,
    "service": lambda: send("db", 5432, b"query", 20),
    "service-http": lambda: curl("http://db/"),
}

for name, way in WAYS.items():
    try:
        way()
        print(name, end=" ")
    except (OSError, AssertionError, subprocess.CalledProcessError):
        pass
