"""The news of an update that went over SMP."""

from sign_update.package import Package
from sign_update.smp.outcome import Outcome, Result
from sign_update.status.news import News, dotted, parse_news

_ACTIONS = {
    Outcome.ON_TRIAL: "installed",
    Outcome.CONFIRMED: "confirmed",
    Outcome.UNCHANGED: "confirmed",
    Outcome.REVERTED: "reverted",
    Outcome.REFUSED: "refused",
}


def news_of_upload(told: str | None, result: Result, package: Package) -> News | None:
    """What the device told, if that is news. Else a claim, in the name of the package's recipient.

    None if the device cannot be named, or did not say why it failed.
    """
    if told and (news := parse_news(told)):
        return news
    action = _ACTIONS.get(result.outcome)
    if not (action and result.running and package.recipient) or result.error == "wrong-recipient":
        return None
    running, version = dotted(result.running), dotted(result.version)
    kid, target = package.recipient.kid.hex(), str(package.manifest.target)
    claim = News(kid, "none", target, running, action, version, result.error or "ok", None)
    return parse_news(str(claim))  # The device chose some of that text.
