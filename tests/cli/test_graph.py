import gzip
from collections import Counter

import numpy as np
import pytest
from communities import COMMUNITIES, ITEMS, USERS, write


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    write(folder)
    return folder


def share_nearest_to_own_community(ids, vectors):
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    likeness = units @ units.T - 2 * np.eye(len(ids))
    return np.mean(ids[likeness.argmax(1)] % COMMUNITIES == ids % COMMUNITIES)


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_embeddings_separate_the_planted_communities(oarlock, tmp_path, graph, device):
    data = ["--data", graph / "user2item.txt", "--device", device]
    done = oarlock("train", graph, *data, "--epochs", 5, "--save", "trained", "--report", "r.json")
    assert done.report["rows"]["read"] == done.report["rows"]["used"] == 5 * 6000
    embed = ["--params", "trained", "--feed_desc", graph / "nodes.prototxt", "--fetch", "pairs,embedding"]
    oarlock("run", graph / "embed_program", *data, *embed, "--output", "nodes.npz")
    nodes = np.load(tmp_path / "nodes.npz")
    assert nodes["pairs"][:, 0].tolist() == list(range(USERS + ITEMS))
    assert share_nearest_to_own_community(nodes["pairs"][:, 0], nodes["embedding"]) > 0.9


def test_the_dumped_walks_are_those_that_the_pairs_come_from(oarlock, tmp_path, graph):
    (tmp_path / "user2item.gz").write_bytes(gzip.compress((graph / "user2item.txt").read_bytes()))
    oarlock(
        "run",
        graph / "embed_program",
        "--data",
        "user2item.gz",
        "--fetch",
        "pairs",
        "--output",
        "p.npz",
        "--dump_walks",
        "walks",
    )
    walks = np.loadtxt(tmp_path / "walks", np.int64)
    assert sorted(walks[:, 0]) == list(range(USERS + ITEMS))
    edges = {(user, item) for user, item, _ in np.loadtxt(graph / "user2item.txt", np.int64).tolist()}
    assert all(tuple(sorted(walk[i : i + 2])) in edges for walk in walks.tolist() for i in range(9))
    near = [(i, j) for i in range(10) for j in range(10) if 0 < abs(i - j) <= 3]
    expected = Counter((walk[i], walk[j]) for walk in walks.tolist() for i, j in near)
    assert Counter(map(tuple, np.load(tmp_path / "p.npz")["pairs"].tolist())) == expected


def test_a_bad_edge_fails_the_job_unless_it_is_allowed(oarlock, tmp_path, graph):
    (tmp_path / "user2item").write_text("1 600 1\n2 item 1\n")
    assert "user2item:2: a node id" in oarlock("train", graph, "--data", "user2item", status=1).stderr
    done = oarlock(
        "train", graph, "--data", "user2item", "--max_bad_rows", 1, "--batch_size", 48, "--report", "r.json"
    )
    assert [done.report["rows"][key] for key in ("read", "used", "rejected")] == [2, 1, 1]
    assert done.report["steps"] == 2
