"""The checks that need the namespace and the lock, because they start Pods."""

from fedctl.base.parallel import map_at_once
from fedctl.check.checks import Finding, enforce
from fedctl.plane.apply import mirrors, prepull, trial
from fedctl.plane.apply.run import Run
from fedctl.plane.etcd import data as etcd_data
from fedctl.plane.etcd import external as external_etcd
from fedctl.plane.store import settings_to_store


def storage_and_settings(run: Run) -> None:
    mirrors.choose(run)
    install, stored = run.install, run.store.install() if run.store.stored else None
    on_a_node = install.config.storage == "hostPath" and "etcd" not in run.options.skipped
    run.lasting.enter_context(prepull.meanwhile(run))
    if stored:
        etcd_data.discard_unused(run.host, stored, install, run.reporter)

    def storage() -> list[Finding]:
        if install.config.storage == "external" and external_etcd.is_new_to(stored, install):
            return [Finding(*found) for found in external_etcd.problems(run.host, install)]
        problems = etcd_data.directory_problems(run.host, install) if on_a_node else ()
        return [Finding("EtcdData", problem) for problem in problems]

    def settings() -> list[Finding]:
        """They are stored only once the server takes what they render, and the components start with them."""
        is_stored = run.store.stored and run.store.stored.settings == settings_to_store(install)
        if not is_stored and (malformed := trial.refusals(run.host.cluster, run.blueprint.host_objects)):
            return malformed
        changed = trial.changed_components(stored, install)
        of_jobs = [] if "maintenance" in run.options.skipped else trial.of_scheduled_jobs(stored, install)
        return trial.findings(run, [*trial.of_components(run.blueprint, changed, run.options), *of_jobs])

    groups = map_at_once(lambda check: check(), (storage, settings))
    enforce([finding for group in groups for finding in group], run.options.ignored, run.reporter)
    if on_a_node:
        run.revise(etcd_folder=install.config.etcd.local.data_path)
