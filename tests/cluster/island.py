"""Runs a command in an empty network namespace, whose loopback device also has an address that is not loopback.

Prints the first bytes that the command sent to that address or else, once it has ended, its exit status and complaint.
"""

import json
import select
import socket
import subprocess
import sys

from machine import until

HOST, PORT = "192.0.2.1", 7233


def is_called(listener: socket.socket) -> bool:
    return bool(select.select([listener], [], [], 0)[0])


def main(command: list[str]) -> dict[str, object]:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this under `unshare -rn`"
    subprocess.run(["ip", "-batch", "-"], input=f"link set lo up\naddress add {HOST} dev lo\n", text=True, check=True)
    with (
        socket.create_server((HOST, PORT)) as listener,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child,
    ):
        try:
            until(lambda: is_called(listener) or child.poll() is not None, "it connects or ends")
            heard = listener.accept()[0].recv(3).decode("latin-1") if is_called(listener) else None
        finally:
            child.kill()
        _, complaint = child.communicate()
    return {"heard": heard} if heard else {"status": child.returncode, "complaint": complaint}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1:])))
