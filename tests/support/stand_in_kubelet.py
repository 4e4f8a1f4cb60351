"""What a kubelet makes of a command's word or a variable's value. The cluster tier compares it with a real one."""

import re


def expanded(text, **variables):
    return re.sub(
        r"\$\$|\$\(([^)]*)\)",
        lambda found: "$" if found[0] == "$$" else variables.get(found[1], found[0]),
        text,
    )
