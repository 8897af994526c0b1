"""Which packages a bootloader was built to take."""

from enum import IntFlag

from sign_update.errors import PackageError


class Features(IntFlag):
    """The bits of its feature record."""

    FORMAT_1 = 1
    FORMAT_2 = 2
    PATCHES = 4
    VOUCHERS = 8
    RECEIPTS = 16
    ADD_TRUST = 32
    KEY_ON_DEVICE = 128
    SELF_UPDATE = 256

    @property
    def budget(self) -> int:
        """The failed decapsulations that it allows each anchor. 0 allows any number."""
        return int(self) >> 24 & 0x7F

    @property
    def names(self) -> list[str]:
        return [str(each.name).lower().replace("_", "-") for each in Features if each in self]

    def check_reads(self, format: int) -> None:
        """Check that it can read the format at all, as it must to boot an image."""
        if format == 2 and Features.FORMAT_2 not in self:
            raise PackageError("format-too-new", "the bootloader was not built for format 2")

    def check_adds(self) -> None:
        if Features.ADD_TRUST not in self:
            raise PackageError("format-too-new", "the bootloader was not built to add signers")

    def check_installs(self, format: int, patch: bool) -> None:
        self.check_reads(format)
        if format == 1 and Features.FORMAT_1 not in self:
            raise PackageError(
                "unsupported-format", "the bootloader installs only format 2: sign with --format 2"
            )
        if patch and Features.PATCHES not in self:
            raise PackageError(
                "unsupported-payload",
                "the bootloader was not built to install deltas or compressed images",
            )
