"""Running the `ghost` command in this process."""

import json

from click.testing import CliRunner

from ghost.cli import cli


def ghost(*args, code=0, input=None):
    result = CliRunner().invoke(cli, [*map(str, args)], input=input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def ghost_json(*args, code=0):
    return json.loads(ghost(*args, "--json", code=code).stdout)
