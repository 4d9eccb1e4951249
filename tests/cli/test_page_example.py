import os
import subprocess
import sys
from statistics import mean


def test_the_loss_falls_and_pages_help(oarlock, root, tmp_path):
    command = [sys.executable, "-B", root / "examples/page_views/page_job.py", tmp_path, "--pages=20000"]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": root / "python_tools"}, check=True)

    def losses(*flags):
        done = oarlock(
            "train", ".", "--data=train.txt", "--merge_pages", *flags, "--fetch=loss", "--report", "r.json"
        )
        return done.report["fetched"]["loss"]

    together = losses()
    assert mean(together[-50:]) < 0.8 * mean(together[:10])
    alone = losses("--pages_by_search_id=false")
    assert mean(together[-50:]) < 0.9 * mean(alone[-100:])
