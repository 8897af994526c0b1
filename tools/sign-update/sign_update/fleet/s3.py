"""A site in an object store with S3's API. boto3 finds the endpoint and the credentials."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from typing import Any

from sign_update.errors import SignUpdateError, import_extra
from sign_update.files import MIB
from sign_update.fleet.store import RELEASE_NAME

RELEASE_CACHING = "max-age=31536000, immutable"
INDEX_CACHING = "max-age=60"

_THREADS = 16
# What may wait to be uploaded.
_QUEUED_FILES = 4 * _THREADS
_QUEUED_BYTES = 64 * MIB
_DELETED_AT_ONCE = 1000  # S3's limit


class S3Store:
    """It has no lock. An index is replaced only if it is still the one that we read."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._bucket, _, path = self._url[len("s3://") :].partition("/")
        if not self._bucket or (path and {"", ".", ".."} & set(path.split("/"))):
            raise SignUpdateError(f"{url} is not of the form s3://BUCKET/PATH")
        self._prefix = f"{path}/" if path else ""
        self._etags: dict[str, str] = {}
        boto3 = import_extra("boto3", "s3")
        self._errors = import_extra("botocore.exceptions", "s3")
        config = import_extra("botocore.config", "s3").Config(max_pool_connections=_THREADS)
        with self._reporting():
            try:
                self._client = boto3.session.Session().client("s3", config=config)
            except ValueError as error:  # a malformed endpoint
                raise SignUpdateError(f"{self}: {error}") from error

    def __str__(self) -> str:
        return self._url

    def changing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def read(self, name: str, limit: int) -> bytes | None:
        with self._reporting():
            try:
                response = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            except self._client.exceptions.NoSuchKey:
                return None
            with response["Body"]:
                if response["ContentLength"] > limit:
                    raise SignUpdateError(f"{self}/{name} is too large for a site's file")
                self._etags[name] = response["ETag"]
                return bytes(response["Body"].read())

    def index_names(self) -> list[str]:
        return [f"index.v{name}" for name, _ in self._list("index.v")]

    def write_index(self, name: str, data: bytes) -> None:
        unchanged = {"IfMatch": self._etags[name]} if name in self._etags else {"IfNoneMatch": "*"}
        self._etags[name] = self._upload(name, data, INDEX_CACHING, **unchanged)

    def releases(self) -> list[str]:
        prefix = f"{self._prefix}releases/"
        folders = (
            folder["Prefix"][len(prefix) : -1]
            for page in self._pages(Prefix=prefix, Delimiter="/")
            for folder in page.get("CommonPrefixes", [])
        )
        return [name for name in folders if re.fullmatch(RELEASE_NAME, name)]

    def files(self, release: str) -> Iterator[str]:
        return (name for name, _ in self._list(f"releases/{release}/"))

    def put(self, release: str, files: Iterable[tuple[str, bytes]], count: int) -> None:
        # An object is whole or absent, and its name settles its bytes. So an interrupted run has
        # only to skip what is listed.
        sizes = dict(self._list(f"releases/{release}/"))
        queue: deque[tuple[Future[str], int]] = deque()
        pool = ThreadPoolExecutor(_THREADS)
        try:
            for name, data in files:
                if sizes.get(name) == len(data):
                    continue
                path = f"releases/{release}/{name}"
                queue.append((pool.submit(self._upload, path, data, RELEASE_CACHING), len(data)))
                while len(queue) > _QUEUED_FILES or sum(size for _, size in queue) > _QUEUED_BYTES:
                    queue.popleft()[0].result()
            for upload, _ in queue:
                upload.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def remove(self, release: str, names: Iterable[str]) -> None:
        keys = ({"Key": f"{self._prefix}releases/{release}/{name}"} for name in names)
        while batch := list(islice(keys, _DELETED_AT_ONCE)):
            with self._reporting():
                answer = self._client.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": batch, "Quiet": True}
                )
            for failure in answer.get("Errors", []):
                raise SignUpdateError(f"{self}: cannot delete {failure['Key']}: {failure['Code']}")

    def remove_releases(self, releases: Iterable[str]) -> None:
        for release in releases:
            self.remove(release, self.files(release))

    def _upload(self, name: str, data: bytes, caching: str, **conditions: str) -> str:
        """Returns the object's ETag."""
        with self._reporting():
            answer = self._client.put_object(
                Bucket=self._bucket,
                Key=self._prefix + name,
                Body=data,
                ContentType="application/octet-stream",
                CacheControl=caching,
                **conditions,
            )
        return str(answer["ETag"])

    def _list(self, start: str) -> Iterator[tuple[str, int]]:
        """The rest of the name, and the size, of each file whose name has this start."""
        prefix = self._prefix + start
        for page in self._pages(Prefix=prefix):
            for found in page.get("Contents", []):
                yield found["Key"][len(prefix) :], found["Size"]

    def _pages(self, **query: str) -> Iterator[dict[str, Any]]:
        with self._reporting():
            paginator = self._client.get_paginator("list_objects_v2")
            yield from paginator.paginate(Bucket=self._bucket, **query)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (self._errors.BotoCoreError, self._errors.ClientError) as error:
            code = (getattr(error, "response", None) or {}).get("Error", {}).get("Code")
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                message = f"another process has changed {self} meanwhile: run this again"
                raise SignUpdateError(message) from error
            raise SignUpdateError(f"{self}: {' '.join(str(error).split())}") from error
