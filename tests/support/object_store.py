"""SeaweedFS on loopback, as a real store with S3's API."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from etslab.build import ROOT

WEED = ROOT / "build/tools/seaweedfs/bin/weed"
BUCKET = "updates"
ACCESS_KEY, SECRET_KEY = "publisher", "a-test-secret"


def _free_ports(count):
    with ExitStack() as probes:
        sockets = [
            probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def seaweedfs(folder):
    """Yields the port and a client of a store with one bucket, which anyone may read."""
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identities = [
        {"name": "publisher", "credentials": credentials, "actions": ["Admin"]},
        {"name": "anonymous", "actions": ["Read"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [
        f"{part}.{port}"
        for part in ("master", "volume", "filer", "s3")
        for port in ("port", "port.grpc")
    ]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    command = [WEED, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-master.raftHashicorp"]
    command += ["-master.volumeSizeLimitMB=16", "-volume.max=64", "-volume.minFreeSpace=0"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    client = boto3.session.Session().client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{ports['s3.port']}",
        aws_access_key_id=ACCESS_KEY,
        aws_secret_access_key=SECRET_KEY,
        config=Config(retries={"total_max_attempts": 1}, proxies={}),
    )
    log = folder / "log"
    with log.open("w") as output:
        environment = {"HOME": str(folder)}  # it looks for settings there
        server = subprocess.Popen(command, cwd=folder, stderr=output, env=environment)
    try:
        _make_bucket(server, client, log)
        yield ports["s3.port"], client
    finally:
        server.kill()
        server.wait()


def _make_bucket(server, client, log):
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(BotoCoreError, ClientError):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")
            return
        time.sleep(0.25)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-4000:]}")
