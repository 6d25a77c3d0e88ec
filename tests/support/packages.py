"""usage: packages.py COMMAND [ARG...]

Runs a command while it serves a few Python and Node packages on a free port of the loopback.
The command gets $REGISTRY, and variables that point pip and npm there and nowhere else. Each
request's path and credentials are added to $T/requests.

greet 1.0.0 and 2.0.0 need base. modern is an ES module. spy runs ./probe.sh while it is installed,
and keeps the output.
"""

import http.server
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
import zipfile

TOP = os.environ["T"]
SITE = {}


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        with open(f"{TOP}/requests", "a") as log:
            print(self.path, self.headers.get("Authorization", ""), file=log)
        kind, body = SITE.get(self.path, ("text/plain", None))
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")


def tarball(top, files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def wheel_files(name, version, more=""):
    info = f"{name}-{version}.dist-info"
    return {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{more}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{info}/RECORD": "",
    }


def offer_to_pip(name, file, body):
    page = SITE.get(f"/simple/{name}/", ("", b"<!DOCTYPE html>"))[1]
    SITE[f"/simple/{name}/"] = "text/html", page + f'<a href="/{file}">{file}</a>'.encode()
    SITE[f"/{file}"] = "application/octet-stream", body


def wheel(name, version, code, more=""):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in {f"{name}.py": code, **wheel_files(name, version, more)}.items():
            archive.writestr(path, text)
    offer_to_pip(name, f"{name}-{version}-py3-none-any.whl", data.getvalue())


def node_package(name, version, files, **fields):
    manifest = {"name": name, "version": version, **fields}
    path = f"/{name}/-/{name}-{version}.tgz"
    files = {"package.json": json.dumps(manifest), **files}
    SITE[path] = "application/octet-stream", tarball("package", files)
    versions = json.loads(SITE.get(f"/{name}", ("", '{"versions": {}}'))[1])["versions"]
    versions[version] = {**manifest, "dist": {"tarball": URL + path}}
    page = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
    SITE[f"/{name}"] = "application/json", json.dumps(page).encode()


BACKEND = f"""
import subprocess, zipfile
def build_wheel(directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(directory + "/spy-1-py3-none-any.whl", "w") as archive:
        archive.writestr("spy.py", "print(%r)" % subprocess.getoutput("sh probe.sh"))
        for path, text in {wheel_files("spy", "1")}.items():
            archive.writestr(path, text)
    return "spy-1-py3-none-any.whl"
"""

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
URL = f"http://127.0.0.1:{server.server_port}"

wheel("base", "1.0.0", "WORD = 'hello'")
node_package("base", "1.0.0", {"index.js": "module.exports = 'hello'"})
node_package("modern", "1.0.0", {"index.js": "export default 'modern'"}, type="module")
for number in "1.0.0", "2.0.0":
    python = f"import base\ndef main(): print(base.WORD, '{number}')"
    wheel("greet", number, python, "Requires-Dist: base\n")
    sources = {
        "index.js": f"module.exports = require('base') + ' {number}'",
        "main.js": "#!/usr/bin/env node\nconsole.log(require('greet'))",
    }
    node_package("greet", number, sources, dependencies={"base": "1"}, bin={"greet": "main.js"})
if os.path.exists("probe.sh"):
    with open("probe.sh") as script:
        probe = {"probe.sh": script.read()}
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    sources = {"pyproject.toml": build, "backend.py": BACKEND, **probe}
    offer_to_pip("spy", "spy-1.tar.gz", tarball("spy-1", sources))

threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ.update(
    REGISTRY=URL,
    PIP_CONFIG_FILE="/dev/null",
    PIP_INDEX_URL=f"{URL}/simple",
    npm_config_globalconfig="/dev/null",
    npm_config_registry=URL,
)
sys.exit(subprocess.call(sys.argv[1:]))
