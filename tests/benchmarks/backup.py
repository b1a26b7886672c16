"""'make backup' beside a running tutor, and 'make restore' after its history is lost.

The history is synthetic: 30 learners with a 45-minute lesson a day. The tutor is on this machine.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.large_site import LEARNERS, enrol, fill_history, make, new_site, tutor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("days", nargs="*", type=int, default=[19, 190])
    for days in parser.parse_args().days:
        with tempfile.TemporaryDirectory() as name:
            folder, history = Path(name), Path(name, "data/history.sqlite")
            fill_history(history, days)
            new_site(folder, LEARNERS)
            data, backups = f"TUTOR_DATA={history.parent}", folder / "backups"
            with tutor(folder) as (server, _):
                enrol(server, LEARNERS)
                print("  backup:", make(folder, "backup", data, f"TO={backups}"), flush=True)
            size = history.stat().st_size
            history.unlink()
            print("  restore:", make(folder, "restore", data, f"FROM={backups}"), flush=True)
            assert history.stat().st_size > 0.9 * size


if __name__ == "__main__":
    main()
