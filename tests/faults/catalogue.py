"""Every scenario of the sweep, by the name that `--only` takes."""

from tests.faults import data_scenarios, scenarios

SCENARIOS = {
    "init": scenarios.Init,
    "register": scenarios.Register,
    "renew": scenarios.Renew,
    "rotate-ca": scenarios.RotateCa,
    "restore": scenarios.Restore,
    "upgrade": scenarios.Upgrade,
    "backup": data_scenarios.Backup,
    "drill": data_scenarios.Drill,
    "keep-data": data_scenarios.KeepData,
    "restore-pvcs": data_scenarios.RestoreOntoPvcs,
    "defrag": data_scenarios.Defrag,
    "replace": data_scenarios.Replace,
    "grow": data_scenarios.Grow,
    "shrink": data_scenarios.Shrink,
    "encrypt": data_scenarios.Encrypt,
    "rotate": data_scenarios.Rotate,
    "move": data_scenarios.Move,
}
