"""'make update' on a room, as the technician's computer sees it.

A stand-in for ssh counts what it is sent and runs nothing. So this leaves out the network, ssh's
encryption, and the installing itself, which each unit does alone.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.large_site import make, new_site

SSH = """#!/bin/sh
wc -c >> {log}
echo /nowhere
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("units", nargs="*", type=int, default=[30, 300])
    for units in parser.parse_args().units:
        with tempfile.TemporaryDirectory() as name:
            folder, ssh, log = Path(name), Path(name, "ssh"), Path(name, "sent")
            ssh.write_text(SSH.format(log=log))
            ssh.chmod(0o700)
            print(f"{units} units\n  make unit: {new_site(folder, units)}", flush=True)
            used = make(folder, "update", "UNIT=lab", env=os.environ | {"SSH": str(ssh)})
            sent = list(map(int, log.read_text().split()))
            print(
                f"  make update: {used}; for each unit, {len(sent) / units:g} connections and "
                f"{sum(sent) / units / 1e6:.1f} MB"
            )


if __name__ == "__main__":
    main()
