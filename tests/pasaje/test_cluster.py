"""What `pasaje cluster` refuses. benchmarks/failover.py runs the cluster itself."""

import socket

import pytest

from pasaje.cluster import LocalCluster, running_cluster
from pasaje.errors import CommandError
from pasaje.settings import Settings


def test_a_port_in_use_is_named_before_anything_is_made(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(CommandError, match=f"Port {port} is in use"):
            running_cluster(Settings(data_dir=tmp_path), port).__enter__()
    assert list(tmp_path.iterdir()) == []


def test_a_cluster_keeps_the_ports_that_it_was_made_with(tmp_path):
    (tmp_path / "cluster").mkdir()
    (tmp_path / "cluster/port").write_text("8000")
    with pytest.raises(CommandError, match="made with --port 8000"):
        LocalCluster(Settings(data_dir=tmp_path), 9000)
