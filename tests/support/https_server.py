"""usage: https_server.py DIRECTORY TOKEN

An HTTPS server on port 8443, and the same without TLS on port 8080, for the tests of `secret` and
`allow_request`. It takes server.pem from DIRECTORY, appends a line for each request to the file
`served` there, and goes into the background once it listens. It exits with the shell that ran it.
"""

import base64
import http.server
import os
import ssl
import sys
import threading
import time

DIRECTORY, TOKEN = sys.argv[1:]
COMMIT = "1" * 40
PRIVATE = {
    "/private": "welcome\n",
    "/-/whoami": '{"username": "welcome"}',
    "/repo.git/info/refs": f"{COMMIT}\trefs/heads/welcome\n",
    "/repo.git/HEAD": "ref: refs/heads/welcome\n",
}
released = threading.Event()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    requests = 0

    def log_message(self, format: str, *args: object) -> None:
        pass

    def credentials(self) -> str:
        value = self.headers.get("Authorization", "")
        if value.startswith("Basic "):
            value = "Basic " + base64.b64decode(value[6:]).decode()
        return f"{value}|{self.headers.get('X-Api-Key', '')}"

    def read_body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def answer(self, status: int, body: bytes, fields: str = "") -> None:
        head = f"HTTP/1.1 {status} X\r\n{fields}Content-Length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)

    def serve(self) -> None:
        target = self.requestline.split()[1]
        path = target.split("?")[0]
        self.requests += 1
        with open(f"{DIRECTORY}/served", "a") as log:
            log.write(f"{self.headers['Host']} {self.command} {target} {self.credentials()}\n")
        body = b"" if path == "/unread" else self.read_body()
        if path in PRIVATE and TOKEN in self.credentials():
            self.answer(200, PRIVATE[path].encode())
        elif path in PRIVATE:
            self.answer(401, b"who?\n", 'WWW-Authenticate: Basic realm="test"\r\n')
        elif path == "/redirect":
            self.answer(302, b"", "Location: https://other.test:8443/landed\r\n")
        elif path == "/reflect":
            self.answer(200, body)
        elif path in ("/count", "/count-and-close"):
            self.answer(200, b"%d\n" % self.requests)
            self.close_connection = path != "/count"
        elif path == "/events":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n")
            released.wait()
            self.wfile.write(b"data: 2\n")
            self.close_connection = True
        elif path in ("/silent", "/silent-body"):
            if path == "/silent-body":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.rfile.read()
            with open(f"{DIRECTORY}/served", "a") as log:
                log.write(f"end of {target}.\n")
            self.close_connection = True
        elif path == "/socket" and self.headers["Upgrade"] == "websocket":
            self.wfile.write(b"HTTP/1.1 101 X\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
            self.wfile.write(self.rfile.readline().upper() + self.rfile.readline().upper())
            self.close_connection = True
        else:
            if path == "/release":
                released.set()
            self.answer(200, f"{target}\n".encode())

    do_GET = do_POST = do_PUT = do_DELETE = serve


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # without the usual reverse lookup

    def handle_error(self, request: object, client_address: object) -> None:
        pass


def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{DIRECTORY}/server.pem")
    secure = Server(("", 8443), Handler)
    secure.socket = context.wrap_socket(
        secure.socket, server_side=True, do_handshake_on_connect=False
    )
    servers = (secure, Server(("", 8080), Handler))
    shell = os.getppid()
    if os.fork():
        os._exit(0)
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    while os.path.exists(f"/proc/{shell}"):
        time.sleep(0.05)


main()
