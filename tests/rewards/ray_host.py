"""Runs the command line in a network namespace that has only loopback.

Ray probes cloud metadata addresses even with its statistics off, so tests start it nowhere else.
One process serves many commands, since Ray takes seconds to start.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

ISOLATED = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@contextmanager
def ray_host(folder):
    """Yields a function from arguments to (exit status, stdout, stderr)."""
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("Ray tests need a loopback-only network namespace: unshare -n, and ip")
    # Ray's socket paths must be short, and pytest's folders are not.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as ray_folder:
        environment = os.environ | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TMPDIR": ray_folder,
            "HF_HUB_OFFLINE": "1",
            "REWARDVET_CACHE": str(folder / "cache"),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [*ISOLATED, sys.executable, "-P", __file__]
        with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as host:

            def call(*arguments):
                print(json.dumps(list(map(str, arguments))), file=host.stdin, flush=True)
                return json.loads(host.stdout.readline())

            yield call


def _serve():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not an isolated namespace"
    replies = os.fdopen(os.dup(1), "w")
    streams = [Path("stdout.txt"), Path("stderr.txt")]
    for descriptor, path in enumerate(streams, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    for line in sys.stdin:
        for path in streams:
            path.write_text("")
        status = _run(json.loads(line))
        sys.stdout.flush()
        print(json.dumps([status, *map(Path.read_text, streams)]), file=replies, flush=True)


def _run(arguments):
    from rewardvet.cli.app import run

    if "--ray" not in arguments:
        return run(arguments)
    # Another process joins the Ray that this one runs, as it would join a cluster.
    if "HEAD" in arguments:
        from rewardvet.rewards.cluster import connect

        arguments[arguments.index("HEAD")] = connect(None).get_runtime_context().gcs_address
    main = "from rewardvet.cli.app import main; main()"
    return subprocess.run([sys.executable, "-c", main, *arguments], timeout=300).returncode


if __name__ == "__main__":
    _serve()
