"""Kill a command at a point that its own progress marks."""

import signal


def kill_once_it_says(words, process):
    said = []
    for line in process.stderr:
        said.append(line)
        if words in line:
            process.kill()
            break
    assert process.wait() == -signal.SIGKILL, "".join(said)
