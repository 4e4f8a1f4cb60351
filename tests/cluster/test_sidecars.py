"""Helper Pods under an injected sidecar. The karmada tier adds a whole restore, native sidecars and PVCs."""

from tests.support import meshed
from tests.support.planes import Plane


def test_a_restore_loads_and_is_aborted_and_the_data_is_erased(fedctl, lab, tmp_path):
    with lab.up("meshed", admission="mesh") as host:
        plane, file = Plane(fedctl, host), tmp_path / "saved.tar.gz"
        meshed.install_and_back_up(plane, file)
        meshed.abort_a_restore_that_has_loaded(plane, file)
        meshed.purge(plane, plane.etcd_folder)
