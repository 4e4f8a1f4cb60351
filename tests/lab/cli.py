"""Named clusters to try things on. They stay up until `down`."""

import argparse
import os
import sys
from contextlib import contextmanager

from tests.lab import bed, machine
from tests.lab.commands import LabError
from tests.lab.signals import interrupt_on_termination
from tests.lab.state import locked


def parser():
    root = argparse.ArgumentParser(prog="lab", description=__doc__)
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    def add(action):
        command = commands.add_parser(action.__name__, help=action.__doc__, description=action.__doc__)
        command.add_argument("name", metavar="NAME")
        command.set_defaults(action=action)
        return command

    add(up).add_argument("--domain", default="cluster.local", help="the cluster's DNS domain")
    for action in (run, node):
        add(action).add_argument("command", nargs=argparse.REMAINDER, help="default: bash")
    add(down)
    return root


def up(options):
    """Start a cluster and print the path of its kubeconfig."""
    karmada_bin = machine.karmada_bin()
    bed.set_up(karmada_bin)
    with named_lab(karmada_bin) as lab:
        lab.enter()
        print(lab.up(options.name, domain=options.domain).kubeconfig)


def run(options):
    """Run a command on the desk, with KUBECONFIG set to the cluster's."""
    lab = bed.Lab.named()
    os.environ["KUBECONFIG"] = str(lab.cluster(options.name).kubeconfig)
    lab.enter()
    become(options.command or ["bash"])


def node(options):
    """Run a command inside the cluster's node."""
    become(bed.Lab.named().cluster(options.name).node_command(*options.command or ["bash"]))


def down(options):
    """Remove a cluster and all of its data."""
    with named_lab() as lab:
        lab.cluster(options.name).down()


@contextmanager
def named_lab(karmada_bin=None):
    """The desk goes with its last cluster; the lock keeps it from going under one that is starting."""
    with locked("named"):
        lab = bed.Lab.named(karmada_bin)
        try:
            yield lab
        finally:
            if not lab.clusters():
                lab.remove()


def become(command):
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise LabError(f"cannot run {command[0]}: {error.strerror}") from None


def main():
    options = parser().parse_args()
    interrupt_on_termination()
    try:
        machine.require_fit()
        options.action(options)
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
