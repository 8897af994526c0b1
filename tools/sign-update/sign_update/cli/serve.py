"""`sign-update serve`."""

from contextlib import suppress
from pathlib import Path

import click

from sign_update.errors import SignUpdateError
from sign_update.fleet.index import INDEX_NAMES
from sign_update.fleet.server import Server, tls_context
from sign_update.status.own_log import appending

_FILE = click.Path(path_type=Path)


@click.command("serve")
@click.option(
    "--bind",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Where to listen. Real devices need this computer's address on their network.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8080,
    show_default=True,
    metavar="N",
    help="0 takes any free port.",
)
@click.option("--tls-cert", type=_FILE, metavar="CERT.pem", help="Serve HTTPS with this chain.")
@click.option("--tls-key", type=_FILE, metavar="KEY.pem", help="Its key, if in another file.")
@click.option(
    "--access-log", type=_FILE, metavar="FILE", help="Add each request here, for `fleet status`."
)
@click.option("-q", "--quiet", is_flag=True, help="Log no requests.")
@click.argument("site", type=_FILE)
def command(
    bind: str,
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    access_log: Path | None,
    quiet: bool,
    site: Path,
) -> None:
    """Serve releases to devices over HTTP.

    A development server for a folder that `publish` wrote. In production, give that folder to any
    web server. Hidden files, .pem and .key files, and links out of the folder are not served.

    \b
    Example:
      sign-update publish update.bin site
      sign-update serve site --port 8080
    """
    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert")
    if not bind.strip():
        raise click.UsageError("--bind is empty: give an address")
    if not site.is_dir():
        raise SignUpdateError(f"{site} is not a folder: make one with `sign-update publish`")

    def log(line: str) -> None:
        if not quiet:
            click.echo(line, err=True)

    tls = tls_context(tls_cert, tls_key) if tls_cert else None
    with (
        appending(access_log) as access,
        Server(site, bind, port, tls, log, access) as server,
        suppress(KeyboardInterrupt),
    ):
        click.echo(f"Serving {site} at {server.url}")
        if not (site / INDEX_NAMES[1]).exists():
            log(f"Nothing is published in {site} itself yet: see `sign-update publish`.")
        server.serve_forever()
