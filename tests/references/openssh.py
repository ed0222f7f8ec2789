"""The ssh-keygen command."""

import subprocess


def ssh_keygen(*arguments, input=b""):
    """Its standard output. Fails the test unless it succeeds."""
    done = subprocess.run(["ssh-keygen", *map(str, arguments)], input=input, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
