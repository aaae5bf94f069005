"""Debian's PostgreSQL, with passwords and TLS."""

import os
import shutil
import time
from pathlib import Path

from . import fetch

USER, PASSWORD = "admin", "only-for-tests"
# Only the administrator may do without TLS.
ACCESS = f"hostssl all all samehost scram-sha-256\nhostnossl all {USER} samehost scram-sha-256\n"


def programs() -> Path:
    pattern = "usr/lib/postgresql/*/bin/postgres"
    if not any(Path("/").glob(pattern)):
        fetch.apt_get("install", "--yes", "--no-install-recommends", "postgresql")
    return max(Path("/").glob(pattern)).parent


def unprivileged(*command: str | Path) -> list[str | Path]:
    """PostgreSQL refuses to run as root."""
    switch = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
    return [*(switch if os.geteuid() == 0 else []), *command]


def create(folder: Path, host: str) -> None:
    if os.geteuid() == 0:
        shutil.chown(folder, "postgres")
    (folder / "password").write_text(PASSWORD)
    initdb = [f"--username={USER}", "--pwfile=password", "--encoding=UTF8"]
    flags = ["--no-locale", "--no-sync", "--pgdata=data"]
    fetch.run(*unprivileged(programs() / "initdb", *initdb, *flags), cwd=folder)
    (folder / "data/pg_hba.conf").write_text(ACCESS)
    subject = ["-subj", "/CN=database", "-addext", f"subjectAltName=IP:{host}"]
    files = ["-keyout", "data/server.key", "-out", "data/server.crt"]
    request = ["openssl", "req", "-x509", "-noenc", *subject, *files]
    fetch.run(*unprivileged(*request), cwd=folder)


def is_worked_in(folder: Path) -> bool:
    return any(os.path.realpath(link) == str(folder) for link in Path("/proc").glob("*/cwd"))


def prepare(folder: Path, host: str, port: int) -> tuple[list[str | Path], dict[str, str]]:
    """Returns the command that starts it, and its addresses."""
    data = folder.resolve() / "data"
    if not data.exists():
        create(folder, host)
    # The sessions of a server that was killed end by themselves, a moment later.
    deadline = time.monotonic() + 30
    while is_worked_in(data) and time.monotonic() < deadline:
        time.sleep(0.05)
    (data / "postmaster.pid").unlink(missing_ok=True)
    settings = {
        "listen_addresses": host,
        "port": port,
        "unix_socket_directories": "",
        "ssl": "on",
        "max_connections": 200,
        "shared_buffers": "32MB",
        # A killed server then leaves nothing in /dev/shm.
        "dynamic_shared_memory_type": "mmap",
    }
    flags = [f"--{key}={value}" for key, value in settings.items()]
    addresses = {
        "postgres": f"{host}:{port}",
        "postgres_admin": f"postgres://{USER}:{PASSWORD}@{host}:{port}",
        "postgres_certificate": str(data / "server.crt"),
        "postgres_psql": str(programs() / "psql"),
    }
    return unprivileged(programs() / "postgres", "-D", data, *flags), addresses
