"""Other programs' servers, each on a loopback port and in a folder of its own."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
from sqlalchemy import make_url

from tests.server.harness import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(name, options, files, port, *, may_be_root=False):
    """Run a program among `files` until the block ends, and yield its process."""
    if not (program := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip(f"{name} is not installed")
    # Not under TMPDIR, which may be closed to the user that root must run these as.
    with TemporaryDirectory(dir="/tmp") as folder:
        for file, text in files.items():
            Path(folder, file).write_text(text)
        user = "nobody" if os.geteuid() == 0 and not may_be_root else None
        if user:
            shutil.chown(folder, user)
        process = subprocess.Popen([program, *options], cwd=folder, user=user)
        try:
            until(lambda: process.poll() is not None or _is_listening(port))
            assert process.poll() is None
            yield psutil.Process(process.pid)
        finally:
            process.terminate()
            process.wait(60)


@contextmanager
def pgbouncer(postgres):
    """Yield the database's URL through a pooler in transaction mode, and the pooler's process."""
    url, port = make_url(postgres), free_port()
    settings = f"""[databases]
* = host={url.host} port={url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 2
"""
    files = {"pgbouncer.ini": settings, "users.txt": f'"{url.username}" "{url.password}"\n'}
    with running("pgbouncer", ["--quiet", "pgbouncer.ini"], files, port) as process:
        yield url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False), process


def nginx(port, upstreams, certificate, locations):
    """Serve `locations` with TLS. In them, `http://gate` takes turns among the `upstreams`."""
    folders = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    servers = "".join(f"server {each.removeprefix('http://')};" for each in upstreams)
    settings = f"""daemon off; pid nginx.pid; events {{}}
http {{
    access_log off; {folders}
    upstream gate {{ {servers} }}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate gate.pem;
        ssl_certificate_key gate.pem;
        proxy_set_header Host $http_host;
        proxy_set_header X-Forwarded-Proto $scheme;
        {locations}
    }}
}}
"""
    files = {"nginx.conf": settings, "gate.pem": certificate}
    return running("nginx", ["-p", ".", "-c", "nginx.conf", "-e", "stderr"], files, port)
