import json
import shutil
from pathlib import Path

import pytest

from etslab.build import ROOT
from sign_update import api
from sign_update.cli import description, main
from support.tool import make_key, refusal, saved_every_way, sign, sign_update, startable

TEXT = """\
vid = "example.com"
cid = "sensor"
header-size = 0x200
pad-header = true
key = ["../signer.pem"]
trust = "../signer.pub"
encrypt = "../device.pub"
board = "nrf52840dk"
"""
CONFIG = ["--config", "prodüct/sensor.toml"]
SIGN = ["sign", *CONFIG, "-v", "1.2.3+4", "app.bin", "out.bin"]


def describe(data):
    path = Path(CONFIG[1])
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())


def test_it_gives_what_the_options_give_however_it_was_saved(app):
    def essence(package):
        return {**api.describe(package), "stored_digest": None, "payloads": None}

    expected = essence(sign("-E", "device.pub"))
    shouted = TEXT.replace("header-size", "HEADER_SIZE").replace("vid", "Vid")
    for form, data in {**saved_every_way(TEXT), "case": shouted}.items():
        describe(data)
        sign_update(*SIGN)
        assert essence(api.read_package("out.bin")) == expected, form
    assert json.loads(sign_update("verify", *CONFIG, "--json", "out.bin").stdout)["valid"]


def test_the_command_line_wins(app):
    describe(TEXT.replace('"../signer.pub"', '["../signer.pub", "../other.pub"]'))
    make_key("other", "ml-dsa-44")
    sign_update(*SIGN, "-k", "other.pem", "--plain", "-H", "64", "-S", "0x4000")
    package = api.read_package("out.bin")
    assert [each.kid for each in package.signatures] == [api.load_public_key("other.pub").kid]
    assert (package.encrypted, len(package.header)) == (False, 64)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("slot-sise = 1", "unknown setting 'slot-sise'; did you mean 'slot-size'?"),
        ("treshold = 2", "did you mean 'threshold'?"),
        ("version = 1.10", "'version' must be text in quotes"),
        ('pad = "yes"', "'pad' must be true or false"),
        ("slot-size = true", "'slot-size' must be a number"),
        ("slot-size = [1, 2]", "takes one value"),
        ("hex-addr = -1", "'hex-addr': -1 is not from 0"),
        ("pad_header = false", "set twice"),
        ("[sign]\npad = true", "[sign] is a table"),
        ('fleet = "keys\\new"', "write paths with /"),
        ("cid = sensor", "line 9"),
        ("key = " + "[" * 5000, "nested too deeply"),
        ("#" * 70_000, "the limit is 64 KiB"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_are_named(app, line, cause):
    describe(TEXT + line)
    message = refusal(*SIGN)
    assert "sensor.toml" in message
    assert cause in message


def test_text_in_an_old_encoding_is_not_misread(app):
    describe(TEXT.replace("sensor", "fühler").encode("cp1252"))
    assert "save it as UTF-8" in refusal(*SIGN)


def test_it_is_never_overwritten(app):
    describe(TEXT)
    assert "also an input" in refusal(*SIGN[:-1], CONFIG[1])


def test_each_setting_is_an_option():
    options = [*main.get_command(None, "sign").params, *main.get_command(None, "provision").params]
    flags = {flag for option in options for flag in option.opts}
    assert {f"--{name}" for name in description._SETTINGS} <= flags


def test_the_examples_in_manifests(app):
    shutil.copytree(ROOT / "manifests", "manifests")
    Path("keys").mkdir()
    for name in ("signer", "second", "spare", "spare-second"):
        make_key(f"keys/{name}", "ml-dsa-65")
    for name in ("classical", "spare-classical"):
        make_key(f"keys/{name}", "ecdsa-p256")
    shutil.copy("device.pub", "keys")
    Path("app.bin").write_bytes(bytes(0x200) + startable(app))

    simple, strict = (["--config", f"manifests/{name}.toml"] for name in ("sensor", "meter"))
    sign_update("sign", *simple, "-v", "1.1", "app.bin", "out.bin")
    sign_update("verify", *simple, "out.bin")

    keys = ["-k", "keys/signer.pem", "-k", "keys/classical.pem"]
    sign_update("sign", *strict, *keys, "-E", "device.pub", "-v", "1.1", "app.bin", "out.bin")
    sign_update("verify", *strict, "out.bin", status=1)
    sign_update("cosign", "-k", "keys/second.pem", "out.bin")
    sign_update("verify", *strict, "out.bin")
