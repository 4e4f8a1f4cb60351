"""Commands: parse, call, print, choose the exit code. Heavy imports wait until a command runs."""
