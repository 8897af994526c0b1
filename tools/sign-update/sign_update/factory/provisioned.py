"""A provisioned flash image, and whether that device would take a package."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sign_update.areas.build_record import BuildRecord
from sign_update.areas.identity import Identity
from sign_update.areas.state import State
from sign_update.errors import PackageError, SignUpdateError
from sign_update.factory.successor import check_successor
from sign_update.files import StrPath
from sign_update.image.memory import Memory, load_memory
from sign_update.keys import PrivateKey
from sign_update.layout.model import area_name
from sign_update.package import Package
from sign_update.package.container import digest_of, parse_prefix
from sign_update.package.targets import APPLICATION, BOOTLOADER
from sign_update.trust.budget import Budget
from sign_update.trust.gate import Gate
from sign_update.trust.policy import History
from sign_update.trust.roster import Roster
from sign_update.trust.target import targets_of
from sign_update.trust.verification import Verified


@dataclass(frozen=True)
class ProvisionedDevice:
    """The public parts of a device's flash. The key area is never looked at."""

    build: BuildRecord
    identity: Identity
    states: Sequence[State]
    """Each image's."""
    images: Mapping[int, Package] = field(default_factory=dict, repr=False)
    """What each primary slot holds, unverified."""

    @classmethod
    def load(cls, path: StrPath) -> "ProvisionedDevice":
        """Read what `provision` or `simulate --save` wrote, or a dump of a device."""
        memory = load_memory(path)
        try:
            return cls.from_memory(memory)
        except SignUpdateError as error:
            raise SignUpdateError(f"{path}: {error}") from None

    @classmethod
    def from_memory(cls, memory: Memory, build: BuildRecord | None = None) -> "ProvisionedDevice":
        """`build` is for a device whose bootloader is not in its flash."""
        build = build or BuildRecord.find(memory)

        def read(name: str, image: int = 0) -> bytes:
            area = build.areas[area_name(name, image)]
            return memory.read(area.address, area.size, build.erased_value)

        identity = Identity.decode(read("identity"))
        states = [State.decode(read("state", i), build.erased_value) for i in range(build.images)]
        images = {}
        for image in range(build.images):
            with suppress(PackageError):
                images[image] = parse_prefix(read("primary", image))[0]
        return cls(build, identity, states, images)

    @property
    def state(self) -> State:
        """The application's, whose anchors and revocations hold for all images."""
        return self.states[APPLICATION]

    @property
    def image(self) -> Package | None:
        return self.images.get(APPLICATION)

    @property
    def roster(self) -> Roster:
        return Roster(self.identity.policy, self.state.history, self.build.signatures)

    @property
    def budget(self) -> Budget:
        return self.state.budget(self.build.features.budget)

    @property
    def gate(self) -> Gate:
        gate = gate_of(self.build, self.identity, self.state.history)
        whole = {
            number: image
            for number, image in self.images.items()
            if digest_of(image.header, image.body) == image.image_digest
            and image.manifest.target == number
        }
        targets = dict(gate.targets)
        for number, state in enumerate(self.states):
            room = targets[number]
            targets[number] = replace(
                room,
                base=whole[number].body if number in whole else b"",
                marks=state.marks_under(self.state) if number else None,
                max_tlv_area=self.build.max_tlv_area - state.reserved,
            )
        if BOOTLOADER in targets:
            targets[BOOTLOADER] = replace(targets[BOOTLOADER], floor=self.state.bootloader.sequence)
        return replace(gate, targets=targets, budget=self.budget, installed=list(whole.values()))

    def verify(
        self,
        package: Package,
        device_key: PrivateKey | None = None,
        *,
        together_with: Sequence[Package] = (),
    ) -> Verified:
        """Check a package as this device would check an update, or raise PackageError.

        `together_with` are updates of other images that are requested at the same time.
        """
        for state in self.states:
            if state.phase != "idle":
                raise PackageError(
                    "on-trial" if state.phase == "on-trial" else "swap-unfinished",
                    "the device takes no update until its last one is confirmed",
                )
        verified = self.gate.verify(package, device_key, together_with)
        if package.manifest.target == BOOTLOADER and verified.body:
            check_successor(verified.body, self.build, anchors=self.roster.post_quantum_algorithms)
        return verified


def gate_of(build: BuildRecord, identity: Identity, history: History) -> Gate:
    keyed = identity.kem is not None
    kids = [] if identity.awaits_key else [identity.device_kid]
    return Gate(
        identity.policy,
        history,
        identity.vendor_id,
        identity.class_id,
        keyed,
        kids if keyed else None,
        targets=targets_of(build),
        features=build.features,
        algorithms=build.signatures,
        bank_size=build.bank_size,
    )
