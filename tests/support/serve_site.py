"""usage: serve_site.py COMMAND [ARG...]

Runs a command while it serves $T/site on a free port of the loopback, whose URL is $REGISTRY.
"""

import functools
import http.server
import os
import subprocess
import sys
import threading

site = f"{os.environ['T']}/site"
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ["REGISTRY"] = f"http://127.0.0.1:{server.server_port}"
sys.exit(subprocess.call(sys.argv[1:]))
