"""--enrol, for the commands that can read the key that a device has made."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click

from sign_update.cli.options import Command, stack
from sign_update.errors import SignUpdateError
from sign_update.keys import PublicKey


def enrolment_options(*serial_flags: str) -> Callable[[Command], Command]:
    return stack(
        click.option("--enrol", metavar="REGISTRY", help="Enrol the key that the device makes."),
        click.option(
            *serial_flags, "serial_number", metavar="TEXT", help="With --enrol: its serial number."
        ),
        click.option("--group", metavar="NAME", help="With --enrol: its group."),
        click.option(
            "--re-enrol", is_flag=True, help="With --enrol: replace the serial number's key."
        ),
    )


@dataclass(frozen=True)
class Enrolment:
    registry: str
    serial: str
    group: str | None
    replace: bool

    @classmethod
    def of(
        cls, registry: str | None, serial: str | None, group: str | None, replace: bool
    ) -> "Enrolment | None":
        """From those options. Their texts are checked now, before any device is touched."""
        if registry is None:
            if serial is not None or group is not None or replace:
                raise click.UsageError("A serial number, --group and --re-enrol go with --enrol.")
            return None
        if serial is None:
            raise click.UsageError("--enrol needs --serial-number.")
        from sign_update.fleet.registry import clean_group, clean_serial

        group = None if group is None else clean_group(group)
        return cls(registry, clean_serial(serial), group, replace)

    def require_room_for_a_new_key(self) -> None:
        if self._known_kid(or_retired=True) and not self.replace:
            raise SignUpdateError(
                f"'{self.serial}' is already in {self.registry}. If you are flashing that device "
                "again, --re-enrol retires its key"
            )

    def enrol(self, key: PublicKey) -> str:
        """Return a line for the user. The same key under the same serial number is no error."""
        from sign_update.fleet import registry

        if self._known_kid() == key.kid:
            return f"'{self.serial}' is already in {self.registry} with this key."
        registry.enrol(self.registry, key, self.serial, self.group, replace=self.replace)
        return f"Enrolled '{self.serial}' in {self.registry}, with the kid {key.kid.hex()}."

    def _known_kid(self, *, or_retired: bool = False) -> bytes | None:
        from sign_update.fleet.registry import open_registry

        if not Path(self.registry).exists():
            return None
        with open_registry(self.registry, create=True, quick=True) as opened:
            device = opened.with_serial(self.serial)
        return device.key.kid if device and (or_retired or not device.retired) else None
