"""A provisioned flash image, and whether that device would take a package."""

from dataclasses import dataclass, field, replace

from sign_update.areas.build_record import BuildRecord
from sign_update.areas.identity import Identity
from sign_update.areas.state import State
from sign_update.errors import PackageError, SignUpdateError
from sign_update.files import StrPath
from sign_update.image.memory import Memory, load_memory
from sign_update.keys import PrivateKey
from sign_update.package import Package
from sign_update.package.container import digest_of, parse_prefix
from sign_update.trust.gate import Gate
from sign_update.trust.policy import History
from sign_update.trust.verification import Verified


@dataclass(frozen=True)
class ProvisionedDevice:
    """The public parts of a device's flash. The key area is never looked at."""

    build: BuildRecord
    identity: Identity
    state: State
    image: Package | None = field(default=None, repr=False)
    """What the primary slot holds, unverified."""

    @classmethod
    def load(cls, path: StrPath) -> "ProvisionedDevice":
        """Read what `provision` or `simulate --save` wrote, or a dump of a device."""
        memory = load_memory(path)
        try:
            return cls.from_memory(memory)
        except SignUpdateError as error:
            raise SignUpdateError(f"{path}: {error}") from None

    @classmethod
    def from_memory(cls, memory: Memory) -> "ProvisionedDevice":
        build = BuildRecord.find(memory)

        def read(name: str) -> bytes:
            area = build.areas[name]
            return memory.read(area.address, area.size, build.erased_value)

        identity = Identity.decode(read("identity"))
        state = State.decode(read("state"), build.erased_value)
        try:
            return cls(build, identity, state, parse_prefix(read("primary"))[0])
        except PackageError:
            return cls(build, identity, state)

    @property
    def firmware(self) -> bytes:
        """The body that a delta would be applied to. Empty if there is none, or it is damaged."""
        image = self.image
        whole = image and digest_of(image.header, image.body) == image.image_digest
        return image.body if image and whole else b""

    @property
    def gate(self) -> Gate:
        return replace(gate_of(self.build, self.identity, self.state.history), base=self.firmware)

    def verify(self, package: Package, device_key: PrivateKey | None = None) -> Verified:
        """Check a package as this device would check an update, or raise PackageError."""
        if self.state.phase != "idle":
            name = "on-trial" if self.state.phase == "on-trial" else "swap-unfinished"
            raise PackageError(name, "the device takes no update until its last one is confirmed")
        return self.gate.verify(package, device_key)


def gate_of(build: BuildRecord, identity: Identity, history: History) -> Gate:
    keyed = identity.kem is not None
    return Gate(
        identity.policy,
        history,
        identity.vendor_id,
        identity.class_id,
        build.max_package,
        keyed,
        [identity.device_kid] if keyed else None,
        build.max_tlv_area,
        build.slots,
        build.features,
    )
