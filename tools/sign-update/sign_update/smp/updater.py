"""One update over SMP, of a package or a set, from the first question to the outcome."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sign_update.errors import SignUpdateError
from sign_update.package import Package
from sign_update.package.targets import APPLICATION, BOOTLOADER, labelled, target_name
from sign_update.progress import Progress
from sign_update.smp.link import SilenceError
from sign_update.smp.member import Member
from sign_update.smp.outcome import Outcome, Result
from sign_update.smp.server import Server, Slots, Status

# A server resets 250 ms after it answers. A request during recovery's optional half-second
# window after that would keep the device there.
_RESET_SECONDS = 1.0
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Plan:
    permanent: bool
    confirm: bool
    reset: bool
    recovery: bool
    """Wait for recovery, and take no answer from an application."""
    wait: float
    """Seconds for a device to come back from a reset."""
    watch: float
    """Seconds for a trial to end by itself."""
    news: bool = False
    """Ask for the device's news once the update has an outcome."""


class Updater:
    def __init__(
        self, server: Server, packages: Sequence[Package], plan: Plan, progress: Progress
    ) -> None:
        """The packages are for different targets, and one for the bootloader is alone."""
        self._server = server
        self._members = sorted(map(Member, packages), key=lambda member: member.target)
        """Those that the device has yet to take. The first decides for all how a trial ends."""
        self._plan = plan
        self._progress = progress
        self.news: dict[int, str | None] = {}
        """By target."""

    async def run(self) -> list[Result]:
        """One for each package, in order of target."""
        try:
            if self._plan.recovery:
                await self._await_recovery()
            if await self._server.in_recovery():
                results = await self._through_recovery()
            else:
                results = await self._through_application()
            with suppress(SilenceError):  # The update's outcome stands.
                for result in results if self._plan.news else ():
                    self.news[result.target] = await self._server.news(result.target)
            return sorted(results, key=lambda result: result.target)
        finally:
            await self._server.link.close()

    async def _through_recovery(self) -> list[Result]:
        """Our bootloader marks what recovery receives as a trial, by itself."""
        if self._plan.permanent:
            raise SignUpdateError("recovery installs only on trial: use --confirm, not --permanent")
        if [member.target for member in self._members] != [APPLICATION]:
            raise SignUpdateError("the device is in recovery, which takes only the application")
        self._progress.note("The device is in recovery")
        [member] = self._members
        await self._send(member, recovery=True)
        return await self._install([member.result(Outcome.PENDING, None)])

    async def _through_application(self) -> list[Result]:
        slots = await self._server.slots()
        status = await self._server.status()
        if status and status.bootloader:
            self._progress.note(f"The bootloader is {status.bootloader}")
        due = [m for m in self._members if not m.is_running(slots) or slots[m.image].pending]
        tried = [] if due else [m for m in self._members if m.is_on_trial(slots, status)]
        rest = [member for member in self._members if member not in due + tried]
        unchanged = [self._unchanged(member, slots) for member in rest]
        self._members = due or tried
        if not due:
            return unchanged + (await self._follow(reset_was_heard=True) if tried else [])

        self._require_idle(slots, status)
        unsent = [member for member in due if not slots[member.image].pending]
        for member in unsent:
            await self._require_room(member, status)
        for member in unsent:
            await self._send(member, recovery=False)
        # Only now, so that a reset during the uploads cannot install a part of the set.
        for member in unsent:
            await self._server.mark(member.digest, permanent=self._plan.permanent)
        pending = [m.result(Outcome.PENDING, m.running_version(slots, status)) for m in due]
        return unchanged + await self._install(pending)

    def _unchanged(self, member: Member, slots: Sequence[Slots]) -> Result:
        running = member.running_version(slots, None)
        manifest = member.package.manifest
        if manifest.revoked or manifest.added:
            change = "revocation" if manifest.revoked else "added signer"
            raise SignUpdateError(
                f"the device already runs {running}, and SMP cannot send the same image "
                f"again: if the {change} is new, sign it with a higher version"
            )
        return member.result(Outcome.UNCHANGED, running)

    def _require_idle(self, slots: Sequence[Slots], status: Status | None) -> None:
        """No trial, and nothing waiting but our own packages: any other would join the set."""
        application = slots[APPLICATION].running
        assert application
        if not application.confirmed or (status and status.trial):
            running = [(each.running, image) for image, each in enumerate(slots)]
            tried = (labelled(s.version, image) for s, image in running if s and not s.confirmed)
            raise SignUpdateError(
                f"{next(tried, application.version)} is still on trial, and an upload would erase "
                "its backup: confirm it, or reset the device to revert it"
            )
        ours = [(member.image, member.digest, self._plan.permanent) for member in self._members]
        for image, each in enumerate(slots):
            if pending := each.pending:
                name = labelled(pending.version, image)
                if (image, pending.digest, pending.permanent) not in ours:
                    how = "for good" if pending.permanent else "on trial"
                    raise SignUpdateError(
                        f"{name} is waiting to be installed {how}: reset the device first"
                    )
                self._progress.note(f"{name} is already stored")

    async def _require_room(self, member: Member, application: Status | None) -> None:
        status = application
        if member.target != APPLICATION:
            status = await self._server.status(member.target)
            # Without our group, an image can still be followed in the list of slots.
            followable = application is None and member.target != BOOTLOADER
            if not (status.limit if status else followable):
                name = target_name(member.target)
                raise SignUpdateError(f"the device, or its application, takes no update of {name}")
        if status and status.limit and member.package.size > status.limit:
            raise SignUpdateError(
                f"the package has {member.package.size:,} bytes, "
                f"and the device takes at most {status.limit:,}"
            )

    async def _await_recovery(self) -> None:
        self._progress.note("Waiting for the device to enter recovery")
        deadline = time.monotonic() + self._plan.wait
        while True:
            try:
                if await self._server.in_recovery(tries=1):
                    return
                cause = "its application is running"
            except SilenceError as error:
                cause = str(error)
            if time.monotonic() > deadline:
                raise SignUpdateError(f"no recovery after {self._plan.wait:g} s: {cause}")
            await asyncio.sleep(_POLL_SECONDS)

    async def _send(self, member: Member, *, recovery: bool) -> None:
        data = member.package.data
        with self._progress.bar(
            f"Sending {member.name} ({len(data):,} bytes)", len(data)
        ) as advance:
            await self._server.upload(data, member.image, recovery, advance)

    async def _install(self, pending: list[Result]) -> list[Result]:
        if not self._plan.reset:
            return pending
        self._progress.note("Restarting the device")
        return await self._follow(await self._reset())

    async def _reset(self) -> bool:
        heard = await self._server.reset()
        await asyncio.sleep(_RESET_SECONDS)
        return heard

    async def _follow(self, reset_was_heard: bool) -> list[Result]:
        """Ask until the update has an outcome. Silence is a swap, or a hang before a revert."""
        first = self._members[0]
        deadline = time.monotonic() + self._plan.wait
        trial_ends = None
        while True:
            try:
                results = await self._look(reset_was_heard)
                if results is None:
                    trouble = "the device has not taken it up"
                    if not reset_was_heard:
                        reset_was_heard = await self._reset()
                elif results[0].outcome != Outcome.ON_TRIAL or any(r.failed for r in results):
                    return results
                elif self._plan.confirm:
                    await self._server.confirm(first.digest)
                    trouble = "it is still on trial after being confirmed"
                else:
                    if trial_ends is None:
                        self._progress.note(f"{first.name} is running on trial")
                        trial_ends = time.monotonic() + self._plan.watch
                    if time.monotonic() >= trial_ends:
                        return results
                    deadline = time.monotonic() + self._plan.wait + _POLL_SECONDS
            except SilenceError as error:
                trouble = f"it went silent on trial ({error})" if trial_ends else str(error)
            if time.monotonic() > deadline:
                raise SignUpdateError(
                    f"{first.name} was sent, but has no outcome after "
                    f"{self._plan.wait:g} s: {trouble}"
                )
            await asyncio.sleep(_POLL_SECONDS)

    async def _look(self, reset_was_heard: bool) -> list[Result] | None:
        """The state of the update now, or None if the bootloader has yet to see it."""
        if await self._server.in_recovery(tries=1):
            if not reset_was_heard:
                return None
            return [m.failure(await self._server.status(m.target), None) for m in self._members]
        slots = await self._server.slots()
        # An install and a refusal both clear this flag. Until then the status is an older
        # update's, perhaps of the same version.
        if any(slots[member.image].pending for member in self._members):
            return None
        statuses = [await self._server.status(member.target) for member in self._members]
        on_trial = self._members[0].is_on_trial(slots, statuses[0])
        return [
            member.state(slots, status, on_trial=on_trial)
            for member, status in zip(self._members, statuses, strict=True)
        ]
