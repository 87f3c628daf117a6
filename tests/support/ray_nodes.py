"""Several Ray nodes on loopback. The head has no cores. Lines of input add a node or kill one."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

from covey.runtime.ray.quiet import NODE_OPTIONS, quieten_private_cluster
from covey.utils.disk import short_lived_folder

_QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 3,
}


class RayNodes:
    """`variables` are what a driver needs to join them."""

    def __init__(self, isolation, cores, ray_version=""):
        self._folder = short_lived_folder()
        folder, pipe = self._folder.name, subprocess.PIPE
        command = isolation.wrap(sys.executable, "-P", __file__, folder, ray_version)
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=folder)
        self.address = self._process.stdout.readline().strip()
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": f"{folder}/token"}
        self.variables = os.environ | token
        for core in cores:
            self.order(f"add {core}")

    def order(self, line):
        print(line, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "done\n"

    def processes(self):
        return psutil.Process(self._process.pid).children(recursive=True)

    def close(self):
        self._process.communicate(timeout=60)
        self._folder.cleanup()


def main(folder, ray_version):
    quieten_private_cluster(Path(folder))
    import ray
    from ray.cluster_utils import Cluster

    ray.__version__ = ray_version or ray.__version__  # which the head records, for all who join
    options = NODE_OPTIONS | {"node_ip_address": "127.0.0.1"}
    cluster, nodes = Cluster(), []
    cluster.add_node(num_cpus=0, _system_config=_QUICK_TO_NOTICE, **options)
    print(cluster.address, flush=True)
    for order, number in map(str.split, sys.stdin):
        if order == "add":
            nodes.append(cluster.add_node(num_cpus=int(number), **options))
        else:
            cluster.remove_node(nodes[int(number)], allow_graceful=False)
        print("done", flush=True)
    cluster.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
