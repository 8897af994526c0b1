"""Reading the result of a command that click's CliRunner ran."""


def error_of(result):
    """The one line of a command that failed cleanly."""
    assert (result.exit_code, result.stdout) == (1, ""), result.exception
    (line,) = result.stderr.splitlines()
    return line


def output_of(result):
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout
