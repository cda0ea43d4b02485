"""A TCP relay on loopback that can be unplugged."""

import select
import socket
import threading
import time
from contextlib import suppress


class Cable:
    def __init__(self, far_port):
        self.far_port = far_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.pulls, self.out_until = 0, 0.0
        threading.Thread(target=self._accept, daemon=True).start()

    def unplug(self, seconds):
        """Ends every connection, and refuses new ones for a while."""
        self.out_until = time.monotonic() + seconds
        self.pulls += 1

    def _accept(self):
        while True:
            near, _ = self.listener.accept()
            threading.Thread(target=self._relay, args=[near], daemon=True).start()

    def _relay(self, near):
        pulls = self.pulls
        with suppress(OSError), near:
            if time.monotonic() < self.out_until:
                return
            with socket.create_connection(("127.0.0.1", self.far_port)) as far:
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while pulls == self.pulls:
                    for end in select.select([near, far], [], [], 0.05)[0]:
                        if not (data := end.recv(1 << 16)):
                            return
                        (far if end is near else near).sendall(data)
