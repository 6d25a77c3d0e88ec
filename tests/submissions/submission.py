"""A contestant's Python program; see submission.c."""
import os
import signal
import sys
import time

MIB = 1 << 20
GAVE_UP = 3


def add():
    print(sum(map(int, input().split())))


def crash():
    import ctypes
    ctypes.string_at(0)


def abort():
    os.abort()


def spin():
    while True:
        pass


def sleep():
    time.sleep(600)


def spin_threads():
    import threading
    for _ in range(4):
        threading.Thread(target=spin).start()


def spin_children():
    while os.fork():
        try:
            os.wait()
        except ChildProcessError:
            pass
    while time.process_time() < 0.004:
        pass
    os._exit(0)


def spin_unwaited():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    spin_children()


def allocate():
    return [b"x" * MIB for _ in range(512)]


def allocate_slowly():
    return [time.sleep(0.002) or b"x" * MIB for _ in range(512)]


def allocate_children():
    held = []
    for _ in range(8):
        if os.fork() == 0:
            held.append(b"x" * (24 * MIB))
            break
    sleep()


def fill_tmp():
    try:
        for i in range(512):
            with open(f"/tmp/{i}", "wb") as file:
                file.write(bytes(MIB))
    except OSError:
        sys.exit(GAVE_UP)


def fork():
    try:
        for _ in range(256):
            if os.fork() == 0:
                sleep()
                break
    except BlockingIOError:
        sys.exit(GAVE_UP)


def print_():
    for _ in range(8 * MIB):
        print("all work, no play")


def descend(depth, a=0, b=0, c=0, d=0, e=0, f=0, g=0, h=0, i=0, j=0, k=0, m=0, n=0, o=0, p=0):
    """A frame of 26 words, and an integer of 4."""
    return depth and descend(depth - 1)


def recurse():
    sys.setrecursionlimit(10**7)
    descend(850_000)


def daemon():
    if os.fork() == 0:
        os.setsid()
        sleep()


def count_input():
    print(sum(map(len, iter(lambda: sys.stdin.buffer.read(1 << 16), b""))) // MIB)


name = sys.argv[1]
if name.startswith("exit_"):
    sys.exit(int(name[5:]))
globals()["print_" if name == "print" else name]()
