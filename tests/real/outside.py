"""The outside world of a test, in a network namespace of its own: `outside.py ADDRESS LOG`.

It serves HTTP on ports 80 and 5432, takes UDP on port 9, and is a name server that gives ADDRESS for
every name. With a third argument it is only a name server on that port of ADDRESS, as Docker has on
loopback. Whatever arrives is written to LOG.
"""

import socket
import sys
import threading

ADDRESS, LOG = sys.argv[1:3]


def record(data):
    with open(LOG, "ab") as log:
        log.write(data + b"\n")


def serve_tcp(server):
    while True:
        client, _ = server.accept()
        with client:
            record(client.recv(4096))
            client.sendall(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\nok")


def dns_answer(query):
    question = query[12 : query.index(0, 12) + 5]
    is_ipv4 = question[-4:-2] == b"\0\1"
    answer = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(ADDRESS) if is_ipv4 else b""
    return query[:2] + b"\x81\x80\0\1\0" + bytes([is_ipv4]) + b"\0\0\0\0" + question + answer


def serve_udp(server):
    while True:
        data, sender = server.recvfrom(4096)
        record(data)
        if server.getsockname()[1] == 53:
            server.sendto(dns_answer(data), sender)


def main():
    is_local = len(sys.argv) > 3
    host = ADDRESS if is_local else ""
    for port in [53, int(sys.argv[3])] if is_local else [53, 80, 5432]:
        threading.Thread(target=serve_tcp, args=[socket.create_server((host, port))], daemon=True).start()
    for port in [] if is_local else [9, 53]:
        server = socket.socket(type=socket.SOCK_DGRAM)
        server.bind((host, port))
        threading.Thread(target=serve_udp, args=[server], daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


main()
