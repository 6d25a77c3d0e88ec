import sys
import threading


def work(count):
    print(sum(len(bytearray(40000)) for _ in range(count)))


thread = threading.Thread(target=work, args=(int(input()),))
thread.start()
thread.join()
print("finished", file=sys.stderr)
