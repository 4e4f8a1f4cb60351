"""fedctl and karmadactl as a user runs them: a process of their own, with a home of their own."""

import os
import signal
import subprocess
import sys

from tests.lab import json_keys, network
from tests.lab.commands import LabError, run

# These would let the developer's terminal, CI or cluster change what a test sees.
INHERITED_PREFIXES = ("XDG_", "KUBERNETES_", "FEDCTL_", "AWS_")
INHERITED_NAMES = {"FORCE_COLOR", "PY_COLORS", "GITHUB_ACTIONS", "TTY_COMPATIBLE", "COLUMNS", "LINES"}
# An installed fedctl has its bytecode; this would have each run compile a checkout afresh.
INHERITED_NAMES |= {"PYTHONDONTWRITEBYTECODE"}


class Program:
    def __init__(self, home):
        self.home = home
        self._started = []
        (home / "tmp").mkdir(parents=True, exist_ok=True)

    def command(self, args):
        raise NotImplementedError

    def environment(self, cluster=None, env=None):
        """In `env`, None removes a variable."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in INHERITED_NAMES and not name.startswith(INHERITED_PREFIXES)
        }
        scratch = {
            "HOME": self.home,
            "XDG_DATA_HOME": self.home / ".local/share",
            "TMPDIR": self.home / "tmp",
            "AWS_EC2_METADATA_DISABLED": "true",
            "KUBECONFIG": cluster.kubeconfig if cluster else self.home / "no-kubeconfig",
        }
        merged = inherited | scratch | (env or {})
        return {name: str(value) for name, value in merged.items() if value is not None}

    def __call__(self, *args, cluster=None, stdin=None, env=None, check=True, timeout=240):
        __tracebackhide__ = True
        options = {"env": self.environment(cluster, env), "cwd": self.home}
        return run(*self.command(args), stdin=stdin, check=check, timeout=timeout, **options)

    def start(self, *args, cluster=None, env=None, **popen_options):
        """A running process with text pipes for stdout and stderr. It is killed when the fixture ends."""
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A shell starts a background job with Ctrl-C ignored, and the child would inherit that.
        defaults["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        process = subprocess.Popen(
            [str(word) for word in self.command(args)],
            env=self.environment(cluster, env),
            **defaults | {"text": True, "cwd": self.home} | popen_options,
        )
        self._started.append(process)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            with process:
                process.kill()


class Fedctl(Program):
    def command(self, args):
        return [sys.executable, "-m", "fedctl", *args]

    def __call__(self, *args, **options):
        __tracebackhide__ = True
        result = super().__call__(*args, **options)
        json_keys.assert_none_is_lost(args, result)
        return result


class Karmadactl(Program):
    """Fenced in, as karmadactl calls an outside site, wipes its data directory and writes to /etc/karmada."""

    # The overlay lets the mount point be made without touching the machine's /etc.
    WITH_PRIVATE_ETC = """
        mount -t tmpfs tmpfs "$1" && mkdir "$1/upper" "$1/work"
        mount -t overlay -o "lowerdir=/etc,upperdir=$1/upper,workdir=$1/work" overlay /etc
        mkdir -p /etc/karmada
        mount --bind "$2" /etc/karmada
        shift 2
        exec "$@"
    """

    def __init__(self, home, program, desk):
        super().__init__(home)
        self.data, self.pki, self.etc = home / "data", home / "pki", home / "etc-karmada"
        self._program, self._desk, self._overlay = program, desk, home / "overlay"
        self.etc.mkdir()
        self._overlay.mkdir()

    def command(self, args):
        if not network.is_inside(self._desk):
            raise LabError("karmadactl may run only inside the lab's network")
        # Of a repeated flag the last one counts, so these overrule any that the test gives.
        scratch = ["-d", self.data, "--karmada-pki", self.pki] if "init" in args else []
        fence = ["unshare", "--mount", "sh", "-ec", self.WITH_PRIVATE_ETC, "sh", self._overlay, self.etc]
        return [*fence, self._program, *args, *scratch]
