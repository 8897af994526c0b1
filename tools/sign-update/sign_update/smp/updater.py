"""One update over SMP, from the first question to the outcome."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from sign_update.errors import SignUpdateError
from sign_update.package import Package
from sign_update.progress import Progress
from sign_update.smp.link import SilenceError
from sign_update.smp.outcome import Outcome, Result
from sign_update.smp.server import Server, Slot, Status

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
    def __init__(self, server: Server, package: Package, plan: Plan, progress: Progress) -> None:
        self._server = server
        self._package = package
        self._version = str(package.version)
        self._digest = package.image_digest  # by which SMP tells images apart
        self._plan = plan
        self._progress = progress
        self.news: str | None = None

    async def run(self) -> Result:
        try:
            if self._plan.recovery:
                await self._await_recovery()
            if await self._server.in_recovery():
                result = await self._through_recovery()
            else:
                result = await self._through_application()
            if self._plan.news and result.running:
                with suppress(SilenceError):  # The update's outcome stands.
                    self.news = await self._server.news()
            return result
        finally:
            await self._server.link.close()

    async def _through_recovery(self) -> Result:
        """Our bootloader marks what recovery receives as a trial, by itself."""
        if self._plan.permanent:
            raise SignUpdateError("recovery installs only on trial: use --confirm, not --permanent")
        self._progress.note("The device is in recovery")
        await self._send(recovery=True)
        return await self._install(None)

    async def _through_application(self) -> Result:
        running, stored = await self._server.slots()
        status = await self._server.status()
        pending = stored if stored and stored.pending else None
        if running.digest == self._digest and not pending:
            return await self._already_running(running)
        if not running.confirmed or (status and status.trial):
            raise SignUpdateError(
                f"{running.version} is still on trial, and an upload would erase its backup: "
                "confirm it, or reset the device to revert it"
            )
        if pending:
            if (pending.digest, pending.permanent) != (self._digest, self._plan.permanent):
                how = "for good" if pending.permanent else "on trial"
                raise SignUpdateError(
                    f"{pending.version} is waiting to be installed {how}: reset the device first"
                )
            self._progress.note(f"{pending.version} is already stored")
        else:
            if status and status.limit and self._package.size > status.limit:
                raise SignUpdateError(
                    f"the package has {self._package.size:,} bytes, "
                    f"and the device takes at most {status.limit:,}"
                )
            await self._send(recovery=False)
            await self._server.mark(self._digest, permanent=self._plan.permanent)
        return await self._install(running.version)

    async def _already_running(self, running: Slot) -> Result:
        if not running.confirmed:
            return await self._follow(reset_was_heard=True)
        if self._package.manifest.revoked:
            raise SignUpdateError(
                f"the device already runs {running.version}, and SMP cannot send the same image "
                "again: if the revocation is new, sign it with a higher version"
            )
        return self._result(Outcome.UNCHANGED, running.version)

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

    async def _send(self, *, recovery: bool) -> None:
        data = self._package.data
        label = f"Sending {self._version} ({len(data):,} bytes)"
        with self._progress.bar(label, len(data)) as advance:
            await self._server.upload(data, recovery, advance)

    async def _install(self, running: str | None) -> Result:
        if not self._plan.reset:
            return self._result(Outcome.PENDING, running)
        self._progress.note("Restarting the device")
        return await self._follow(await self._reset())

    async def _reset(self) -> bool:
        heard = await self._server.reset()
        await asyncio.sleep(_RESET_SECONDS)
        return heard

    async def _follow(self, reset_was_heard: bool) -> Result:
        """Ask until the update has an outcome. Silence is a swap, or a hang before a revert."""
        deadline = time.monotonic() + self._plan.wait
        trial_ends = None
        while True:
            try:
                result = await self._look(reset_was_heard)
                if result is None:
                    trouble = "the device has not taken it up"
                    if not reset_was_heard:
                        reset_was_heard = await self._reset()
                elif result.outcome != Outcome.ON_TRIAL:
                    return result
                elif self._plan.confirm:
                    await self._server.confirm(self._digest)
                    trouble = "it is still on trial after being confirmed"
                else:
                    if trial_ends is None:
                        self._progress.note(f"{result.version} is running on trial")
                        trial_ends = time.monotonic() + self._plan.watch
                    if time.monotonic() >= trial_ends:
                        return result
                    deadline = time.monotonic() + self._plan.wait + _POLL_SECONDS
            except SilenceError as error:
                trouble = f"it went silent on trial ({error})" if trial_ends else str(error)
            if time.monotonic() > deadline:
                raise SignUpdateError(
                    f"{self._version} was sent, but has no outcome after "
                    f"{self._plan.wait:g} s: {trouble}"
                )
            await asyncio.sleep(_POLL_SECONDS)

    async def _look(self, reset_was_heard: bool) -> Result | None:
        """The state of the update now, or None if the bootloader has yet to see it."""
        if await self._server.in_recovery(tries=1):
            if not reset_was_heard:
                return None
            return self._failure(await self._server.status(), None)
        running, stored = await self._server.slots()
        # An install and a refusal both clear this flag. Until then the status is an older
        # update's, perhaps of the same version.
        if stored and stored.pending:
            return None
        failure = self._failure(await self._server.status(), running.version)
        # Recovery can send the image that is running, so the digest alone proves no install.
        if running.digest != self._digest or failure.outcome == Outcome.REFUSED:
            return failure
        outcome = Outcome.CONFIRMED if running.confirmed else Outcome.ON_TRIAL
        return self._result(outcome, running.version)

    def _failure(self, status: Status | None, running: str | None) -> Result:
        """Why the update is not running, if the status is about this update."""
        if (
            status
            and status.action in (Outcome.REFUSED, Outcome.REVERTED)
            and status.version == self._version
            and status.error != "bad-backup"  # That refuses a revert, and the update stays.
        ):
            return self._result(Outcome(status.action), running, status.error)
        return self._result(Outcome.NOT_INSTALLED, running)

    def _result(self, outcome: Outcome, running: str | None, error: str | None = None) -> Result:
        return Result(outcome, self._version, running, error)
