"""Publishing to a real object store. It is one test, so that the store starts once."""

import sys
from pathlib import Path

import pytest

from etslab.fleet_client import PullDevice
from etslab.product import KeyedProduct
from sign_update.errors import SignUpdateError
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.s3 import S3Store
from sign_update.fleet.site import publish, read_index
from support.fleet import device, make_registry, refused, run, sign_fleet, signer, tree_of
from support.needs import require
from support.object_store import ACCESS_KEY, BUCKET, SECRET_KEY, WEED, seaweedfs

COUNT = 12


class Bucket:
    def __init__(self, port, client, patch):
        self.port, self.client, self.patch = port, client, patch
        self.uploads = []
        self.before_upload = lambda name: None
        upload = S3Store._upload

        def watched(store, name, *arguments, **conditions):
            self.before_upload(name)
            etag = upload(store, name, *arguments, **conditions)
            self.uploads.append(name)
            return etag

        patch.setattr(S3Store, "_upload", watched)

    def objects(self, path):
        listed = self.client.list_objects_v2(Bucket=BUCKET, Prefix=f"{path}/").get("Contents", [])
        return {
            each["Key"][len(path) + 1 :]: self.client.get_object(Bucket=BUCKET, Key=each["Key"])
            for each in listed
        }

    def tree(self, path):
        return {".lock": b""} | {name: it["Body"].read() for name, it in self.objects(path).items()}


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    require(WEED.exists(), "SeaweedFS: run tools/setup/s3.sh")
    (tmp_path / "store").mkdir()
    with seaweedfs(tmp_path / "store") as (port, client):
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("no_proxy", "*")
        yield Bucket(port, client, monkeypatch)


def it_holds_what_a_folder_would(bucket):
    for line in [
        "publish old",
        "publish --percent 50 new",
        "publish --percent 25 new",
        "publish --packed new",
        "publish --withdraw --prune old",
    ]:
        run(line, "site")
        run(line, f"s3://{BUCKET}/a b/é/")
        assert bucket.tree("a b/é") == tree_of("site"), line
    listing = "publish --list --json --registry fleet.db"
    assert run(listing, f"s3://{BUCKET}/a b/é") == run(listing, "site")
    for name, found in bucket.objects("a b/é").items():
        brief = name.startswith("index")
        assert found["CacheControl"] == ("max-age=60" if brief else "max-age=31536000, immutable")


def an_interrupted_run_is_resumed(bucket):
    def fail_half_way(name):
        if name[-1] in "01234567":  # about half of the records
            raise SignUpdateError("the link is down")

    bucket.uploads.clear()
    bucket.before_upload = fail_half_way
    assert "link is down" in refused(f"publish new s3://{BUCKET}/resumed")
    first = bucket.uploads[:]
    assert first
    assert read_index(f"s3://{BUCKET}/resumed") == []

    bucket.before_upload = lambda name: None
    run(f"publish new s3://{BUCKET}/resumed")
    assert len(bucket.uploads) == len(set(bucket.uploads)) == COUNT + 3
    assert bucket.uploads[-2:] == ["index.v1", "index.v2"]


def no_publisher_undoes_another(bucket):
    url = f"s3://{BUCKET}/contested"
    for winner, loser in [("old", "new"), ("new", "old")]:

        def overtake(name, winner=winner):
            if name.startswith("index"):
                bucket.before_upload = lambda name: None
                publish(winner, url)

        bucket.before_upload = overtake
        assert "another process" in refused(f"publish --keep {loser}", url)
        assert [offer.id for offer in read_index(url)] == [FleetRelease(winner).id]


def a_device_pulls_from_it(bucket):
    run(f"publish --packed new s3://{BUCKET}/pulled")
    product = KeyedProduct([signer()], device(7))
    with PullDevice(product, product.factory()) as puller:
        puller.start(bucket.port, path=f"/{BUCKET}/pulled")
        assert puller.poll().result == "ready"
        assert puller.boot().version == "2.0.0+0"


def its_refusals_are_told(bucket):
    assert "NoSuchBucket" in refused("publish new s3://absent/sensor")
    bucket.patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "SignatureDoesNotMatch" in refused(f"publish new s3://{BUCKET}/sensor")


def test_an_object_store(bucket):
    make_registry(COUNT)
    sign_fleet("fleet.db", "old", version="1.0.0")
    sign_fleet("fleet.db", "new", "--format=2")
    it_holds_what_a_folder_would(bucket)
    an_interrupted_run_is_resumed(bucket)
    no_publisher_undoes_another(bucket)
    a_device_pulls_from_it(bucket)
    its_refusals_are_told(bucket)


def test_refusals_before_any_request(monkeypatch):
    """tests/conftest.py aims the client at a port of loopback on which nothing can listen."""
    for url in ["s3://", "s3:///path", "s3://bucket//a", "s3://bucket/a/../b"]:
        assert "not of the form" in refused("publish --list", url)
    assert "Invalid bucket name" in refused("publish --list", "s3://a b/c")
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert "sign-update[s3]" in refused("publish --list s3://bucket/sensor")
    assert not list(Path().glob("s3*"))
