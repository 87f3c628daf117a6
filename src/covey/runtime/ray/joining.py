"""Joining a cluster, or saying soon why that cannot work."""

import importlib.util
import queue
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from covey.errors import InputError, missing_extra
from covey.runtime.job import Job
from covey.runtime.process.channel import Channel
from covey.runtime.process.launch import Ended, Event, Launch
from covey.runtime.ray.connection import Connection
from covey.runtime.ray.gateway import Connected, Plan, Refused
from covey.runtime.ray.shipping import pack_files
from covey.runtime.settings import ClusterSettings
from covey.utils.disk import short_lived_folder

_REACH_SECONDS, _JOIN_SECONDS, _START_SECONDS = 5.0, 20.0, 90.0


@contextmanager
def joined(settings: ClusterSettings, job: Job) -> Iterator[Launch | None]:
    """What launches workers on the cluster, if there is one. Nothing outlasts the block."""
    if not settings.cluster:
        yield None
        return
    if importlib.util.find_spec("ray") is None:
        raise missing_extra("--cluster", "cluster")
    address = None if settings.cluster == "local" else settings.cluster
    own_address = _own_address_towards(address) if address else "127.0.0.1"
    with short_lived_folder() as name:
        files = Path(name) / "files"
        files.mkdir()
        import_paths = pack_files(settings.ship, files)
        plan = Plan(address, own_address, job.workers, Path(name), files)
        connection, cluster = Connection(plan, import_paths if address else None), None
        try:
            cluster = _greeting(connection, address)
            if address:
                _require_cores(cluster, job.workers)
                _check_nodes(connection, cluster, job)
            yield connection.launch
        finally:
            connection.close(patiently=cluster is not None)


def _own_address_towards(address: str) -> str:
    host, _, port = address.rpartition(":")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _REACH_SECONDS) as probe:
            return str(probe.getsockname()[0])
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error.strerror or error}).",
            "Give the address that `ray start --head` printed, or try --cluster local.",
        ) from None


def _greeting(connection: Connection, address: str | None) -> Connected:
    seconds = _JOIN_SECONDS if address else _START_SECONDS
    try:
        greeting = connection.greetings.get(timeout=seconds)
    except queue.Empty:
        greeting = Refused(f"It gave no answer in {seconds:g} s")
    if isinstance(greeting, Connected):
        return greeting
    reason = " ".join(greeting.reason.split()).rstrip(".")
    if address is None:
        raise InputError(f"A private Ray could not be started: {reason}.")
    raise InputError(
        f"The Ray cluster at {address} could not be joined: {reason}.",
        "This machine must be one of its nodes, with the same versions of Ray and Python, and its "
        "token if it has one.",
    )


def _require_cores(cluster: Connected, workers: int) -> None:
    if workers > cluster.free_cores:
        raise InputError(
            f"Each of {workers} workers needs a core, but the cluster has {cluster.cores:g}, of "
            f"which {cluster.free_cores:g} are free.",
            "Use fewer --workers, or add nodes.",
        )


def _check_nodes(connection: Connection, cluster: Connected, job: Job) -> None:
    """Have every node import the job and build one environment, all at once."""
    inbox: queue.SimpleQueue[tuple[str, Event]] = queue.SimpleQueue()

    def deliver(node: str, event: Event) -> None:
        inbox.put((node, event))

    for index, node in enumerate(cluster.nodes):
        task = partial(_build_one_environment, job, index)
        connection.launch(task, partial(deliver, node), job.recovery.worker_timeout, node)
    waiting = set(cluster.nodes)
    deadline = time.monotonic() + _START_SECONDS + job.recovery.worker_timeout
    while waiting:
        try:
            node, event = inbox.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            node, event = min(waiting), Ended("It did not answer.")
        if isinstance(event, Ended) and event.problem:
            cause = event.problem.strip().splitlines()[-1].removeprefix("covey.errors.InputError: ")
            raise InputError(
                f"The node {cluster.nodes[node]} cannot run this job: {cause.rstrip('.')}. Every "
                "node needs the same covey as this machine, and whatever the environment imports.",
                "--set ship=PATH sends data files.",
            )
        waiting -= {node} if isinstance(event, Ended) else set()


def _build_one_environment(job: Job, index: int, _: Channel) -> None:
    count = job.envs_per_worker if job.has_vectors else 1
    built = job.make_envs(range(index, index + count), job.seed, None, None)
    for one in built if job.game else [built]:
        one.close()
