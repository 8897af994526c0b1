"""Keys and signatures pass both ways between sign-update and OpenSSL 3.5."""

import subprocess
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from etslab.build import ROOT
from sign_update import api
from support.needs import require
from support.tool import make_key, sign, sign_update

PROGRAM = ROOT / "build/tools/openssl/bin/openssl"
SIGNING = ["ml-dsa-44", "ml-dsa-65", "ml-dsa-87", "ed25519", "ecdsa-p256"]
KEMS = ["ml-kem-768", "ml-kem-1024"]


@pytest.fixture(autouse=True)
def _installed():
    require(PROGRAM.exists(), "OpenSSL 3.5: run tools/setup/hsm.sh")


def openssl(arguments, *, check=True):
    return subprocess.run([PROGRAM, *arguments.split()], capture_output=True, check=check)


def generate(algorithm, options=""):
    name = "EC -pkeyopt group:P-256" if algorithm == "ecdsa-p256" else algorithm
    openssl(f"genpkey -algorithm {name} -out theirs.pem {options}")
    openssl("pkey -in theirs.pem -pubout -out theirs.pub -passin pass:secret")


def digest_for(algorithm):
    return "-digest sha256" if algorithm == "ecdsa-p256" else ""


@pytest.mark.parametrize("algorithm", SIGNING + KEMS)
def test_its_keys_load_here(algorithm):
    generate(algorithm)
    openssl("pkey -in theirs.pem -outform DER -out theirs.der")
    openssl("pkey -in theirs.pem -text -out theirs.txt")
    openssl("pkey -in theirs.pem -aes256 -passout pass:secret -out locked.pem")
    for name in ("theirs.pem", "theirs.der", "theirs.txt", "theirs.pub", "locked.pem"):
        assert api.load_public_key(name, "secret").pem() == Path("theirs.pub").read_bytes(), name


@pytest.mark.parametrize(
    "options",
    ["-scrypt", "-v2 aes128 -v2prf hmacWithSHA1", "-v2 aes192 -v2prf hmacWithSHA512 -outform DER"],
)
def test_its_ways_of_locking_open_here(options):
    generate("ml-dsa-65")
    openssl(f"pkcs8 -topk8 -in theirs.pem -passout pass:secret -out locked {options}")
    assert api.load_private_key("locked", "secret") == api.load_private_key("theirs.pem")
    with pytest.raises(api.SignUpdateError, match="wrong passphrase"):
        api.load_private_key("locked", "Secret")


def test_triple_des_is_named_as_unsupported():
    generate("ml-dsa-44", "-des3 -pass pass:secret")
    with pytest.raises(api.SignUpdateError, match=r"unsupported method.*openssl pkcs8"):
        api.load_private_key("theirs.pem", "secret")


@pytest.mark.parametrize("algorithm", SIGNING + KEMS)
def test_our_keys_load_there(algorithm):
    make_key("ours", algorithm, "--demo")
    expected = Path("ours.pub").read_bytes().split(b"\n", 1)[1]
    assert openssl("pkey -in ours.pem -pubout").stdout == expected
    assert openssl("pkey -pubin -in ours.pub").stdout == expected


@pytest.mark.parametrize("algorithm", ["ml-dsa-65", "ml-kem-768"])
def test_our_locked_keys_open_there(algorithm):
    key = api.generate_key(algorithm)
    api.save_private_key("ours.pem", key, "pässword")
    assert openssl("pkey -in ours.pem -pubout -passin pass:pässword").stdout == key.public.pem()


@pytest.mark.parametrize("algorithm", SIGNING)
def test_it_verifies_our_signatures(app, algorithm):
    make_key("ours", algorithm)
    value = sign("-k", "ours.pem").signatures[1].value
    if algorithm == "ecdsa-p256":
        value = encode_dss_signature(int.from_bytes(value[:32]), int.from_bytes(value[32:]))
    Path("signature").write_bytes(value)
    sign_update("tosign", "-k", "ours.pub", "update.bin", "message")
    verify = f"pkeyutl -verify -rawin {digest_for(algorithm)} -pubin -inkey ours.pub"
    assert openssl(f"{verify} -sigfile signature -in message", check=False).returncode == 0
    assert openssl(f"{verify} -sigfile signature -in app.bin", check=False).returncode == 1


@pytest.mark.parametrize("algorithm", SIGNING)
def test_we_accept_its_signatures(app, algorithm):
    generate(algorithm)
    sign("--external", "theirs.pub")
    sign_update("tosign", "-k", "theirs.pub", "update.bin", "message")
    openssl(f"pkeyutl -sign -rawin {digest_for(algorithm)} -inkey theirs.pem -in message -out sig")
    sign_update("attach", "-k", "theirs.pub", "--signature", "sig", "update.bin")
    both = ["-k", "signer.pub", "-k", "theirs.pub", "--threshold", 2]
    assert "Signed by theirs.pub" in sign_update("verify", *both, "update.bin").stdout


@pytest.mark.parametrize("algorithm", KEMS)
def test_it_decapsulates_the_same_secret(algorithm):
    generate(algorithm)
    secret, ciphertext = api.load_public_key("theirs.pub").encapsulate()
    Path("ciphertext").write_bytes(ciphertext)
    openssl("pkeyutl -decap -inkey theirs.pem -in ciphertext -secret secret")
    assert Path("secret").read_bytes() == secret
