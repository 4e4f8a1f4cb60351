"""A program that makes one call of `fedctl.api`: python -m benchmarks.commands.call TITLE VALUES"""

import json
import sys
from types import SimpleNamespace

from benchmarks.commands.catalogue import BY_TITLE
from fedctl import api

if __name__ == "__main__":
    BY_TITLE[sys.argv[1]].call(api, SimpleNamespace(**json.loads(sys.argv[2])))
