"""Running `sign-update` in tests."""

from click.testing import CliRunner

from sign_update.cli import main

PRODUCT = ("--vid", "example.com", "--cid", "sensor")


def sign_update(*arguments, status=0, env=None):
    """Run a command in this process, check its exit status, and return click's result."""
    result = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def refusal(*arguments, env=None):
    """Run a command that must fail with one line, and return that line."""
    [line] = sign_update(*arguments, status=1, env=env).stderr.splitlines()
    return line


def misuse(*arguments):
    """Run a command that is wrong usage, and return its message."""
    return sign_update(*arguments, status=2).stderr.splitlines()[-1]
