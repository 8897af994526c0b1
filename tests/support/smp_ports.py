"""An `SmpDevice` on loopback UDP or on a pseudo-terminal, served by a thread."""

import base64
import binascii
import os
import select
import socket
import struct
import threading
import tty

START, MORE = b"\x06\x09", b"\x04\x14"


class Port:
    """`flags` tells `sign-update upload` where it is."""

    def __init__(self, device):
        self.device = device
        self._failure = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self.close()
        if self._failure:
            raise self._failure

    def vanish(self):
        """Called from the device's own thread."""
        self._stop.set()
        self.close()

    def _serve(self):
        try:
            while not self._stop.is_set():
                if select.select([self], [], [], 0.05)[0]:
                    self.take_input()
                if self.device.reset_due:
                    self.device.restart()
                    self.after_restart()
        except Exception as failure:
            self._failure = failure

    def after_restart(self):
        pass


class UdpPort(Port):
    def __init__(self, device):
        super().__init__(device)
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.flags = ["--udp", f"127.0.0.1:{self._socket.getsockname()[1]}"]
        self.fileno = self._socket.fileno

    def vanish(self):
        self._stop.set()  # The socket stays bound, so that no other program can get its port.

    def close(self):
        self._socket.close()

    def take_input(self):
        frame, sender = self._socket.recvfrom(65536)
        for answer in self.device.frames_for(frame):
            self._socket.sendto(answer, sender)


class PtyPort(Port):
    """SMP's console framing, among log lines. With `usb`, a restart replaces the port."""

    def __init__(self, device, path, usb=False):
        super().__init__(device)
        self.path, self.usb = path, usb
        self.flags = ["--serial", str(path)]
        self._open()

    def _open(self):
        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        self.path.symlink_to(os.ttyname(self._ends[1]))
        self._input = self._text = b""

    def close(self):
        self.path.unlink(missing_ok=True)
        ends, self._ends = self._ends, ()
        for end in ends:
            os.close(end)

    def fileno(self):
        return self._ends[0]

    def after_restart(self):
        if self.usb:
            self.close()
            self._open()
        self.say(b"\x00\xff*** Booting ***\r\n")

    def say(self, text):
        if self._ends:
            os.write(self.fileno(), text)

    def take_input(self):
        *lines, self._input = (self._input + os.read(self.fileno(), 4096)).split(b"\n")
        for line in lines:
            assert len(line) < 128
            self._text = line[2:] if line.startswith(START) else self._text + line[2:]
            packet = base64.b64decode(self._text)
            if len(packet) == 2 + int.from_bytes(packet[:2], "big"):
                assert binascii.crc_hqx(packet[2:], 0) == 0
                for answer in self.device.frames_for(packet[2:-2]):
                    self._send(answer)

    def _send(self, frame):
        crc = struct.pack(">H", binascii.crc_hqx(frame, 0))
        text = base64.b64encode(struct.pack(">H", len(frame) + 2) + frame + crc)
        for start in range(0, len(text), 124):
            self.say((MORE if start else START) + text[start : start + 124] + b"\n<inf> busy\r\n")
