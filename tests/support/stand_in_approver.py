"""A stand-in for karmada-controller-manager's approver of agents' requests, where that program is absent."""

import base64
import contextlib
import threading

from cryptography import x509
from cryptography.x509.oid import NameOID

from fedctl.base.objects import Ref
from fedctl.kube.errors import ApiError

REQUESTS = Ref("certificates.k8s.io/v1", "CertificateSigningRequest")


def _subject(request, part):
    subject = x509.load_pem_x509_csr(base64.b64decode(request["spec"]["request"])).subject
    return [attribute.value for attribute in subject.get_attributes_for_oid(part)]


def _sender_may(admin, spec, subresource):
    attributes = {"group": "certificates.k8s.io", "resource": "certificatesigningrequests", "verb": "create"}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {
            "user": spec["username"],
            "groups": spec["groups"],
            "resourceAttributes": attributes | {"subresource": subresource},
        },
    }
    return admin.create(review)["status"]["allowed"]


def _deserves_approval(admin, request):
    spec, (user,) = request["spec"], _subject(request, NameOID.COMMON_NAME)
    return (
        spec["signerName"] == "kubernetes.io/kube-apiserver-client"
        and _subject(request, NameOID.ORGANIZATION_NAME) == ["system:karmada:agents"]
        and user.startswith("system:karmada:agent:")
        and _sender_may(admin, spec, "selfclusteragent" if user == spec["username"] else "clusteragent")
    )


@contextlib.contextmanager
def stand_in_approver(admin):
    stop = threading.Event()

    def approve_all():
        while not stop.wait(0.1):
            for request in admin.list(REQUESTS):
                if not request["status"] and _deserves_approval(admin, request):
                    request["status"] = {"conditions": [{"type": "Approved", "status": "True"}]}
                    with contextlib.suppress(ApiError):
                        admin.replace(request, subresource="approval")

    thread = threading.Thread(target=approve_all, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
