"""Paddle's side of beside_paddle.py. It runs in Paddle 1.8 or 2.6, and prints a rate."""

from __future__ import annotations

import os
import re
import sys
import time
from pathlib import Path

import numpy as np
import paddle

if paddle.__version__.startswith("1."):
    from paddle import fluid
else:
    from paddle import base as fluid

    paddle.enable_static()

CORES = len(os.sched_getaffinity(0))


def train(job: str, batch: str, *files: str) -> float:
    """Rows a second, with a Hogwild worker on each core."""
    main, startup = (
        fluid.Program.parse_from_string(Path(job, name).read_bytes())
        for name in ("main_program", "startup_program")
    )
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(startup)
    slots = re.findall(r'slots {\s+name: "([^"]+)"', Path(job, "data_feed.prototxt").read_text())
    dataset = fluid.DatasetFactory().create_dataset("QueueDataset")
    dataset.set_use_var([main.global_block().var(name) for name in slots])
    dataset.set_batch_size(int(batch))
    dataset.set_thread(CORES)
    dataset.set_filelist(list(files))
    start = time.perf_counter()
    executor.train_from_dataset(main, dataset, thread=CORES)
    seconds = time.perf_counter() - start
    return sum(Path(name).read_bytes().count(b"\n") for name in files) / seconds


def predict(feed: str, *model: str) -> float:
    """Batches a second: the best with and without oneDNN."""
    arrays, rates = dict(np.load(feed)), []
    for onednn in (False, True):
        config = paddle.inference.Config(*model)
        config.disable_glog_info()
        config.set_cpu_math_library_num_threads(CORES)
        config.enable_mkldnn() if onednn else config.disable_mkldnn()
        predictor = paddle.inference.create_predictor(config)
        for name in predictor.get_input_names():
            handle = predictor.get_input_handle(name)
            handle.copy_from_cpu(arrays[name])
            if f"{name}.lod0" in arrays:
                handle.set_lod([arrays[f"{name}.lod0"].tolist()])
        predictor.run()
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < 0.5:
            predictor.run()
            steps += 1
        rates.append(steps / (time.perf_counter() - start))
        print(max(rates), flush=True)  # oneDNN fails on some models
    return max(rates)


if __name__ == "__main__":
    print(train(*sys.argv[2:]) if sys.argv[1] == "train" else predict(*sys.argv[2:]))
