"""A fleet release: a folder with the bytes that all devices share, and every device's record."""

import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sign_update.errors import PackageError, SignUpdateError
from sign_update.files import StrPath, open_input, read_bytes, write_bytes
from sign_update.fleet.index import release_id
from sign_update.fleet.records import Records, receipt_hash
from sign_update.image.memory import MAX_DATA
from sign_update.keys import PublicKey
from sign_update.package import Manifest, Package, parse_package
from sign_update.package.cipher import Receipts
from sign_update.package.container import digest_of
from sign_update.package.payload import PATCH_HEADER_SIZE, base_digest

SHARED_NAME = "shared.bin"
RECORDS_NAME = "records.bin"


def patch_name(number: int) -> str:
    return f"patch-{number}.bin"


def write_shared(folder: Path, package: bytes, record: bytes) -> None:
    if parse_package(package).record != record:
        raise SignUpdateError(f"that package is not from the release in {folder}")
    write_bytes(folder / SHARED_NAME, package[: -len(record)], in_place=True)


@contextmanager
def open_records(path: Path) -> Iterator[Records]:
    with open_input(path) as file:
        if not os.fstat(file.fileno()).st_size:
            raise SignUpdateError(f"{path} is empty: copy or sign it again")
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with data:
        yield Records(path, data)


def require_finished(package: Package, name: StrPath) -> None:
    """Refuse what no device could install: a missing signature, or a damaged body."""
    if package.pending:
        raise SignUpdateError(f"{name} still needs a signature: see `sign-update attach`")
    if digest_of(package.header, package.body) != package.payload.stored_digest:
        raise PackageError("bad-digest", f"{name} is damaged: its body is not the signed one")


class FleetRelease:
    """A folder that `sign --fleet` made."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        if not (self.folder / SHARED_NAME).is_file():
            raise SignUpdateError(f"{folder} is not a fleet release: `sign --fleet` makes those")
        self.shared = read_bytes(self.folder / SHARED_NAME, MAX_DATA, "release")

    @property
    def id(self) -> bytes:
        """What a site calls it. It changes when a signature is added."""
        return release_id(self.shared)

    @contextmanager
    def records(self) -> Iterator[Records]:
        with open_records(self.folder / RECORDS_NAME) as records:
            yield records

    def sample(self, kids: Iterable[bytes] = ()) -> bytes:
        """One device's package, which may still lack signatures: that of one of `kids`, if any."""
        with self.records() as records:
            found = filter(None, map(records.find, kids))
            return self._complete(next(found, None) or records.record(0)).data

    def resign(self, package: bytes) -> None:
        """Take the signatures of `package`, which is the sample with others attached."""
        with self.records() as records:
            record = records.record(0)
        write_shared(self.folder, package, record)
        self.shared = package[: -len(record)]

    def patches(self) -> dict[int, bytes]:
        """Each patch with its header, by its number. They are the ones that the manifest lists."""
        manifest = parse_package(self.sample()).manifest
        return {patch.number: self._patch(manifest, patch.number) for patch in manifest.patches}

    def samples(self, kids: Iterable[bytes] = ()) -> list[Package]:
        """The package of `sample`, and the same device's with each patch."""
        full = parse_package(self.sample(kids))
        return [full, *(parse_package(patch + full.tlv_area) for patch in self.patches().values())]

    def package_for(
        self, device: PublicKey, *, base: bytes | None = None, compressed: bool = False
    ) -> Package:
        """With the full image, the compressed one, or the delta from the body `base`."""
        device.require_device_key()
        with self.records() as records:
            record = records.find(device.kid)
        if record is None:
            raise SignUpdateError(
                f"{self.folder} was not made for {device.source}: "
                "that device was retired, in another group, or not yet enrolled"
            )
        return self._with_payload(self._complete(record), base, compressed)

    def packages(
        self, *, base: bytes | None = None, compressed: bool = False
    ) -> Iterator[tuple[bytes, bytes]]:
        """Every device's kid and the bytes of its package, with a payload as for `package_for`."""
        package = self._with_payload(parse_package(self.sample()), base, compressed)
        shared = package.data[: -len(package.record)]
        assert package.fleet
        with self.records() as records:
            records.check(package.fleet.root)
            for kid, record in records:
                yield kid, shared + record

    def proved_outcome(self, device: PublicKey, receipt: bytes) -> str | None:
        """What this receipt proves of the device: "installed", "confirmed", "reverted" or None."""
        with self.records() as records:
            position = records.position(device.kid)
            hashes = () if position is None else records.receipt_hashes(position)
        return dict(zip(hashes, Receipts._fields, strict=False)).get(receipt_hash(receipt))

    def _with_payload(self, full: Package, base: bytes | None, compressed: bool) -> Package:
        require_finished(full, self.folder)
        if base is None and not compressed:
            return full
        if base is not None and compressed:
            raise SignUpdateError("a package holds the compressed image or a delta, not both")
        wanted = None if base is None else base_digest(base)
        for patch in full.manifest.patches:
            if patch.base_digest == wanted:
                return parse_package(self._patch(full.manifest, patch.number) + full.tlv_area)
        if base is None:
            raise SignUpdateError(f"{self.folder} has no compressed image: sign with --compress")
        raise PackageError("wrong-base", f"{self.folder} has no delta from that firmware")

    def _patch(self, manifest: Manifest, number: int) -> bytes:
        path = self.folder / patch_name(number)
        data = read_bytes(path, MAX_DATA, "patch")
        digest = digest_of(data[:PATCH_HEADER_SIZE], data[PATCH_HEADER_SIZE:])
        if digest != manifest.patches[number - 1].stored_digest:
            raise PackageError("bad-digest", f"{path} is damaged, or another release's")
        return data

    def _complete(self, record: bytes) -> Package:
        try:
            package = parse_package(self.shared + record)
        except PackageError as error:
            raise PackageError(error.name, f"{self.folder}: {error.message}") from None
        fleet, proof = package.fleet, package.envelope.record
        if not fleet or not proof or proof.root() != fleet.root:
            raise PackageError(
                "bad-fleet-proof", f"{self.folder}: {RECORDS_NAME} is damaged, or another release's"
            )
        return package
