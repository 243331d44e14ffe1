"""A cluster on loopback, to try: Temporal, SeaweedFS, two workers and the server.

    python local_cluster.py FOLDER      (`make cluster` installs the two programs, and runs this)

Its data stays in FOLDER. Models come from FOLDER/config.toml, which you may add to.
"""

import json
import os
import random
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from obstore.exceptions import BaseError
from obstore.store import S3Store

HOST = "127.0.0.1"
START_SECONDS = 100
WEED_PARTS = ("master", "volume", "filer", "s3")
PORTS = ("temporal", "http", "metrics", *WEED_PARTS)
GRPC = 10_000  # SeaweedFS also listens this far above each of its ports
PATH = f"{sys.prefix}/servers/bin{os.pathsep}{os.environ['PATH']}"  # `make servers` fills the first


class Servers:
    """Temporal's development server and one SeaweedFS node."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "bucket").mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (file := folder / "servers.json").exists():
            file.write_text(json.dumps([_free_ports(), secrets.token_hex(16)]))
        self.ports, secret = json.loads(file.read_text())
        self.keys = {"AWS_ACCESS_KEY_ID": "ghost", "AWS_SECRET_ACCESS_KEY": secret}
        self.processes: dict[str, subprocess.Popen] = {}

    def __enter__(self) -> "Servers":
        try:
            self.start("temporal", "weed")
        except BaseException:
            self.kill(*self.processes)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill(*self.processes)
        for part in WEED_PARTS:
            Path(f"/tmp/seaweedfs-{part}-grpc-{self.ports[part] + GRPC}.sock").unlink(
                missing_ok=True
            )

    def settings(self, prefix: str = "users") -> dict[str, str]:
        return {
            "temporal": f"{HOST}:{self.ports['temporal']}",
            "store": f"s3://ghost/{prefix}",
            "endpoint": f"http://{HOST}:{self.ports['s3']}",
        }

    def toml(self, prefix: str = "users") -> str:
        return "[cluster]\n" + "".join(f'{k} = "{v}"\n' for k, v in self.settings(prefix).items())

    def start(self, *names: str) -> None:
        for name in names:
            command = {"temporal": self._temporal, "weed": self._weed}[name]()
            with (self.folder / f"{name}.log").open("ab") as log:
                self.processes[name] = subprocess.Popen(
                    command,
                    stdout=log,
                    stderr=log,
                    cwd=self.folder,
                    env={"PATH": PATH, "HOME": str(self.folder), **self.keys},
                )
        deadline = time.monotonic() + START_SECONDS
        for name in names:
            while not self._is_ready(name):
                if self.processes[name].poll() is not None or time.monotonic() > deadline:
                    log = (self.folder / f"{name}.log").read_text(errors="replace")
                    raise RuntimeError(f"{name} did not start:\n{log[-2000:]}")
                time.sleep(0.2)

    def kill(self, *names: str) -> None:
        for name in names:
            self.processes[name].kill()
            self.processes[name].wait()

    def _temporal(self) -> list[str]:
        ports = self.ports
        return [
            *("temporal", "server", "start-dev", "--headless", f"--ip={HOST}"),
            *(f"--port={ports['temporal']}", f"--http-port={ports['http']}"),
            *(f"--metrics-port={ports['metrics']}", "--db-filename=temporal.db"),
            *("--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=NORMAL"),
            "--dynamic-config-value=frontend.enableServerVersionCheck=false",  # it would call home
        ]

    def _weed(self) -> list[str]:
        return [
            *("weed", "server", "-dir=bucket", "-s3", f"-ip={HOST}", f"-ip.bind={HOST}"),
            *(f"-{part}.port={self.ports[part]}" for part in WEED_PARTS),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0"),
            *("-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=1000"),
            *("-volume.max=64", "-volume.minFreeSpace=10MiB"),
            "-master.garbageThreshold=0.000001",  # or deleted bytes stay until they are 30%
        ]

    def _is_ready(self, name: str) -> bool:
        with httpx.Client(trust_env=False, verify=False) as http, suppress(httpx.HTTPError):
            if name == "temporal":
                address = f"http://{HOST}:{self.ports['http']}/api/v1/namespaces/default"
                return http.get(address).is_success
            http.post(f"http://{HOST}:{self.ports['filer']}/buckets/ghost/")  # makes the bucket
            key, secret = self.keys.values()
            bucket = S3Store(
                "ghost",
                endpoint=self.settings()["endpoint"],
                aws_endpoint_url_s3=self.settings()["endpoint"],
                access_key_id=key,
                secret_access_key=secret,
                client_options={"allow_http": True},
                retry_config={"max_retries": 0},
            )
            with suppress(BaseError, OSError):  # after its first write, it pauses for 15 seconds
                return all(bucket.put("ready", b"yes") for _ in range(2))
        return False


def _free_ports() -> dict[str, int]:
    """Below those that the system gives to clients, one of which might take a port meanwhile."""
    while True:
        ports = random.sample(range(12_000, 22_000), len(PORTS))
        with ExitStack() as held, suppress(OSError):
            for port in (*ports, *(port + GRPC for port in ports)):
                held.enter_context(socket.socket()).bind((HOST, port))
            return dict(zip(PORTS, ports, strict=True))


def main(folder: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Servers(folder) as servers, ExitStack() as running, suppress(KeyboardInterrupt):
        if not (config := folder / "config.toml").exists():
            config.write_text(servers.toml())
        variables = {**servers.keys, "GHOST_CONFIG": str(config)}
        print("For another shell:\n  export", *(f"{k}={v}" for k, v in variables.items()))
        for number, command in enumerate(("worker", "worker", "serve")):
            process = subprocess.Popen(
                [sys.executable, "-m", "ghost", command, "--users", folder / f"cache-{number}"],
                env=os.environ | variables,
            )
            running.enter_context(process)
            running.callback(process.terminate)
        process.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
