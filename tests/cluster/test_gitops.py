"""The export of a config, as far as it needs none of Karmada's programs."""

from tests.support.gitops import install_edit_and_go_back
from tests.support.planes import ONLY_THE_API_SERVER, WITHOUT_KARMADA, Plane


def test_applying_the_export_installs_changes_and_goes_back(fedctl, host):
    with Plane(fedctl, host, always=ONLY_THE_API_SERVER) as plane:
        api = install_edit_and_go_back(plane, (*WITHOUT_KARMADA, *ONLY_THE_API_SERVER))
        assert api.get("namespace", plane.namespace)
