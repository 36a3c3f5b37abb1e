"""Secrets in an ignored TOML file are masked, however the file spells them."""

from pathlib import PurePath

import pytest

from mendloop_core.secret_files import with_secrets_of
from mendloop_core.secrets import Secrets


@pytest.mark.parametrize(
    "text",
    [
        'password = "Zq7LmQ29xZk4"',
        '[db]\npassword = """\nZq7LmQ29xZk4"""',
        'tokens = [\n  "Zq7LmQ29xZk4",\n]',
        'password = "Zq7Lm\\u005129xZk4"',
        '# password = "Zq7LmQ29xZk4"',
        '[unclosed\npassword = "Zq7LmQ29xZk4"',
    ],
)
def test_a_named_secret_is_masked_and_other_values_are_not(text):
    files = {PurePath("local.toml"): f'city = "Amsterdam"\n{text}\n'.encode()}
    secrets = with_secrets_of(files, Secrets(), git=lambda *args, stdin: b"")
    assert secrets.mask("Zq7LmQ29xZk4 in Amsterdam") == "*** in Amsterdam"
