"""How a call to a cluster fails."""

from fedctl.base.errors import FedctlError


class ApiError(FedctlError):
    """The server answered, and the answer was no."""

    def __init__(
        self, status: int, reason: str, message: str, *, cluster: str = "cluster", action: str = "answer"
    ) -> None:
        code = f"{status} {reason}".strip()
        super().__init__(f"{cluster}: cannot {action}: {f'{message} ({code})' if message else code}")
        self.status = status
        self.reason = reason
        self.message = message
        # An earlier try of the same call may have been applied without our hearing of it.
        self.after_lost_answer = False


class UnreachableError(FedctlError):
    """No answer came."""


class TlsError(UnreachableError):
    """One side does not accept the other's certificate, which trying again will not change."""


class UploadError(FedctlError):
    """A command in a Pod has failed, or did not get all of its input."""


class BrokenSnapshotError(FedctlError):
    """etcd began to send a snapshot, and it did not arrive whole."""


class CredentialError(FedctlError):
    """The kubeconfig's plugin, token file or provider gave no usable credentials."""


class WaitTimeoutError(FedctlError):
    """What was waited for did not happen in time."""
