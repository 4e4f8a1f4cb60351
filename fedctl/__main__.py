from fedctl.cli.main import run

run()
