"""Install Karmada on a throwaway cluster, use it and clean up. `make demo` runs this."""

import json
import os
import shlex
import subprocess
import sys

from scripts import pull_images
from tests.lab import bed, machine
from tests.lab.commands import LabError
from tests.lab.programs import Fedctl
from tests.lab.signals import interrupt_on_termination
from tests.support.enrolment import workload
from tests.support.first_use import register_command_in, restarted_containers

PARTIAL_INSTALL = """\
These did not start, for lack of Karmada's images:
  {programs}
Why: {reason}.
etcd, the API server and kube-controller-manager ran, and the CRDs and a token were installed.
Without the rest, no cluster can join and nothing propagates. For all of it, run one of:
  make demo KARMADA_REGISTRY=HOST/PATH   a mirror of {official}, or that registry itself
  make demo KARMADA_BIN=DIR              a directory of Karmada's binaries"""


def heading(text):
    print(f"\n==> {text}", flush=True)


def pull_karmada(folder):
    """The images' archives, or else the reason why there are none."""
    registry = os.environ.get("KARMADA_REGISTRY") or pull_images.OFFICIAL_REGISTRY
    if registry.lower() == "off":
        return [], "KARMADA_BIN is not set, and KARMADA_REGISTRY=off turns pulling off"
    heading(f"Pulling Karmada's images from {registry}")
    try:
        return pull_images.pull(registry, folder, bed.say_on_stderr), None
    except LabError as error:
        bed.say_on_stderr("the pull failed; going on without Karmada's own components")
        return [], f"KARMADA_BIN is not set, and the pull from {registry} failed: {error}"


def show(fedctl, cluster, program, *args):
    """Run a command as if typed, with its output on this terminal. Returns its stdout."""
    print(f"\n{cluster.name}$ {shlex.join([program, *args])}", flush=True)
    command = fedctl.command(args) if program == "fedctl" else [program, *args]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    done = subprocess.run(command, env=fedctl.environment(cluster), text=True, check=False, **streams)
    print(done.stdout, end="", flush=True)
    if done.returncode:
        raise LabError(f"{program} exited with {done.returncode}")
    return done.stdout


def start(lab, name, archives, nodes=1):
    cluster = lab.up(name, nodes=nodes)
    for archive in archives:
        cluster.import_image(archive)
    return cluster


def propagate(fedctl, host, member, karmada):
    heading("Sending a Deployment to the member")
    manifest = fedctl.home / "web.json"
    manifest.write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": workload("web", [member.name])})
    )
    show(fedctl, host, *karmada, "apply", "--filename", str(manifest))
    for state in ("create", "condition=Available"):
        show(fedctl, member, "kubectl", "wait", f"--for={state}", "deployment/web", "--timeout=2m")
    show(fedctl, member, "kubectl", "get", "deployments")


def show_pods(fedctl, cluster):
    show(fedctl, cluster, "kubectl", "get", "pods", "--all-namespaces", "--output", "wide")
    if restarted := restarted_containers(cluster):
        raise LabError(f"these containers restarted in {cluster.name}: {', '.join(restarted)}")


def demonstrate(lab):
    archives, why_partial = ([], None) if lab.karmada_bin else pull_karmada(lab.folder)

    heading("Starting a throwaway Kubernetes cluster of three nodes")
    lab.enter()
    host = start(lab, "demo", archives, nodes=3)
    fedctl, data = Fedctl(lab.folder / "home"), lab.folder / "karmada"

    heading("Installing Karmada")
    init = ["init", "--etcd-storage-mode", "hostPath", "--kube-image-mirror-country", "cn"]
    init += ["--karmada-data", str(data)]
    if why_partial:
        phases = [f"control-plane/{program}" for program in machine.CONTROL_PLANE_PROGRAMS]
        init += ["--skip-phases", ",".join(phases)]
    said = show(fedctl, host, "fedctl", *init)

    heading("Using the generated kubeconfig")
    karmada = ("kubectl", "--kubeconfig", str(data / "karmada-apiserver.config"))
    show(fedctl, host, *karmada, "get", "namespaces")
    show(fedctl, host, *karmada, "api-resources", "--api-group", "policy.karmada.io")
    show(fedctl, host, *karmada, "get", "propagationpolicies", "--all-namespaces")
    if not why_partial:
        heading("Starting a second cluster, and running the printed line there")
        member = start(lab, "east", archives)
        show(fedctl, member, "fedctl", *register_command_in(said))
        show(fedctl, host, *karmada, "get", "clusters")
        propagate(fedctl, host, member, karmada)

    heading("Checking that no container restarted")
    for cluster in lab.clusters():
        show_pods(fedctl, cluster)
    return why_partial


def main():
    interrupt_on_termination()
    try:
        machine.require_fit()
        karmada_bin = machine.karmada_bin()
        bed.set_up(karmada_bin)
        with bed.Lab.for_this_process(karmada_bin) as lab:
            why_partial = demonstrate(lab)
    except LabError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        print("\ndemo: interrupted; no cluster is left running", file=sys.stderr)
        sys.exit(130)

    heading("Done. No cluster is left running, and the kubeconfig and token above are void.")
    if why_partial:
        programs = "\n  ".join(machine.CONTROL_PLANE_PROGRAMS)
        official = pull_images.OFFICIAL_REGISTRY
        print(PARTIAL_INSTALL.format(programs=programs, reason=why_partial, official=official))
    else:
        print(
            "The whole control plane ran, a member registered, a Deployment ran there, and nothing restarted."
        )


if __name__ == "__main__":
    main()
