"""Install conda-forge's micromamba under the prefix given. tools.py runs this with py-rattler at hand."""

import asyncio
import sys

import rattler


async def install(prefix):
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["micromamba >=2,<3"], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
