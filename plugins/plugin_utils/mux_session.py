# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run a command over a connection that OpenSSH keeps open. The messages are those of OpenSSH's PROTOCOL.mux."""

from __future__ import annotations

import os
import select
import socket
import struct
from contextlib import ExitStack

VERSION = 4
HELLO, NEW_SESSION, EXIT_MESSAGE, SESSION_OPENED = 0x1, 0x10000002, 0x80000004, 0x80000006
NO_ESCAPE_CHARACTER = 0xFFFFFFFF
# What ssh ends with when the command's own status has not arrived.
CONNECTION_LOST = 255
SECONDS_TO_OPEN = 10


class MuxSession:
    """Stands in for the Popen of an ssh client. If it cannot be made, it raises OSError, and the command has had no input."""

    def __init__(self, control_path: str, command: bytes, environment: list[bytes], *, forward_agent: bool) -> None:
        """Ask the connection's master process to start the command, and hand it the other ends of the three streams."""
        self.returncode: int | None = None
        self._status = CONNECTION_LOST
        with ExitStack() as unless_opened, ExitStack() as handed_over:
            self._control = unless_opened.enter_context(socket.socket(socket.AF_UNIX))
            (their_input, self.stdin), (self.stdout, their_output), (self.stderr, their_errors) = (
                (open(read, "rb"), open(write, "wb"))  # noqa: SIM115 - the stacks close them
                for read, write in (os.pipe(), os.pipe(), os.pipe())
            )
            for stream in (self.stdin, self.stdout, self.stderr):
                unless_opened.callback(stream.close)
            theirs = [handed_over.enter_context(stream) for stream in (their_input, their_output, their_errors)]

            self._control.settimeout(SECONDS_TO_OPEN)
            self._control.connect(control_path)
            self._control.sendall(_string(_numbers(HELLO, VERSION)))
            self._expect(_numbers(HELLO, VERSION))
            request_id, terminal, x11, subsystem = 1, False, False, False
            flags = _numbers(terminal, x11, forward_agent, subsystem, NO_ESCAPE_CHARACTER)
            terminal_type = reserved = _string(b"")
            request = _numbers(NEW_SESSION, request_id) + reserved + flags + terminal_type + b"".join(map(_string, [command, *environment]))
            self._control.sendall(_string(request))
            for end in theirs:
                socket.send_fds(self._control, [b"\0"], [end.fileno()])
            self._expect(_numbers(SESSION_OPENED, request_id))
            self._control.settimeout(None)
            unless_opened.pop_all()

    def poll(self) -> int | None:
        """Return the exit status if the session has ended."""
        return self._follow(0)

    def wait(self) -> int | None:
        """Wait for the end of the session."""
        return self._follow(None)

    def terminate(self) -> None:
        """Hang up, upon which the master closes the session."""
        self._control.close()
        self.returncode = self._status

    def _follow(self, patience: int | None) -> int | None:
        # The status may come before the last output. The master hangs up once that is written.
        while self.returncode is None and _is_readable(self._control, patience):
            try:
                if (message := self._receive()).startswith(_numbers(EXIT_MESSAGE)):
                    self._status = int.from_bytes(message[8:12], "big")
            except OSError:
                self.terminate()
        return self.returncode

    def _expect(self, beginning: bytes) -> None:
        if not self._receive().startswith(beginning):
            raise ConnectionRefusedError

    def _receive(self) -> bytes:
        return self._read(int.from_bytes(self._read(4), "big"))

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (part := self._control.recv(size - len(data))):
                raise ConnectionResetError
            data += part
        return data


def _is_readable(control: socket.socket, milliseconds: int | None) -> bool:
    # select.select fails on the high descriptors of a run with many forks.
    poller = select.poll()
    poller.register(control, select.POLLIN)
    return bool(poller.poll(milliseconds))


def _numbers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}I", *values)


def _string(data: bytes) -> bytes:
    return _numbers(len(data)) + data
