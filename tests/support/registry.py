"""usage: registry.py COMMAND [ARG...]

Runs a command while it serves ../site over HTTP on port 8080 and over HTTPS on port 8443, with
../cert.pem and ../key.pem. Paths under /repo.git go to git's own server.
"""

import http.server
import os
import ssl
import subprocess
import sys
import threading

SITE = os.path.abspath("../site")


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, *arguments):
        super().__init__(*arguments, directory=SITE)

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        if self.path.startswith("/repo.git"):
            self.do_POST()
        else:
            super().do_GET()

    def do_POST(self):
        path, _, query = self.path.partition("?")
        output = subprocess.run(
            ["git", "http-backend"],
            input=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            stdout=subprocess.PIPE,
            check=True,
            env=dict(
                os.environ,
                GIT_PROJECT_ROOT=SITE,
                GIT_HTTP_EXPORT_ALL="1",
                REQUEST_METHOD=self.command,
                PATH_INFO=path,
                QUERY_STRING=query,
                CONTENT_TYPE=self.headers.get("Content-Type", ""),
            ),
        ).stdout
        length = len(output.partition(b"\r\n\r\n")[2])
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n%s" % (length, output))


plain = http.server.ThreadingHTTPServer(("", 8080), Handler)
secure = http.server.ThreadingHTTPServer(("", 8443), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("../cert.pem", "../key.pem")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
for server in plain, secure:
    threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))
