"""The process that is Ray's driver. It starts hosts, and passes messages to and from them.

Ray changes its driver's signal handlers and limits, may wait for ever, and ends the process if the
cluster is lost. Kept apart, it can do none of that to the supervisor or to the user's program.
"""

import logging
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from covey.runtime.process.channel import Bulletin, Channel
from covey.runtime.process.launch import Ended, Event, NoRoom, Placed
from covey.runtime.ray.host import LISTEN_SECONDS, Host, WorkerPayload
from covey.runtime.ray.quiet import NODE_OPTIONS, quieten_driver, quieten_private_cluster
from covey.version import __version__

_STORE_BYTES = 512 << 20
_STARTING_SECONDS = 8.0  # Ray takes a moment even where there is room
_ROOM_SECONDS = 60.0  # on a cluster that has the cores, but has given them to others


class Plan(NamedTuple):
    address: str | None
    """None starts a private cluster."""
    own_address: str
    cores: int
    """Of a private cluster."""
    folder: Path
    files: Path


class Connected(NamedTuple):
    nodes: dict[str, str]
    """The id and address of each that has cores."""
    cores: float
    free_cores: float


class Refused(NamedTuple):
    reason: str


def serve(plan: Plan, channel: Channel) -> None:
    """Obeys (command, number, *arguments), and sends (number, event), until it is told None."""
    try:
        ray = _connect(plan)
    except Exception as error:  # Ray has no one kind for a wrong version, token or address
        channel.send([(None, Refused(f"{error.__cause__ or error}"))])
        return
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    addresses = {node["NodeID"]: node["NodeManagerAddress"] for node in nodes}
    cores, free = (
        query().get("CPU", 0) for query in (ray.cluster_resources, ray.available_resources)
    )
    channel.send([(None, Connected(addresses, cores, free))])
    hosts = _Hosts(ray, channel)
    while order := channel.receive():
        getattr(hosts, order[0])(*order[1:])
    ray.shutdown()


def _connect(plan: Plan) -> Any:
    options: dict[str, Any]
    if plan.address:
        quieten_driver()
        options = {"address": plan.address, "runtime_env": {"working_dir": str(plan.files)}}
    else:
        variables = quieten_private_cluster(plan.folder)
        options = NODE_OPTIONS | {"address": "local", "runtime_env": {"env_vars": variables}}
        options |= {"num_cpus": plan.cores, "num_gpus": 0, "object_store_memory": _STORE_BYTES}
    sys.stdout = sys.stderr = _WithoutRayletLogs(sys.stderr)
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    ray.init(**options, _node_ip_address=plan.own_address, logging_level=logging.ERROR)
    signal.signal(signal.SIGTERM, handler)
    return ray


class _WithoutRayletLogs:
    """What workers print is wanted. A lost node's page of internal state is not."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._is_skipping = stream, False

    def write(self, text: str) -> int:
        self._is_skipping = "(raylet" in text[:20] or (self._is_skipping and text == "\n")
        return len(text) if self._is_skipping else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Hosts:
    """No call is ever retried, and no actor restarted: the supervisor decides that."""

    def __init__(self, ray: Any, channel: Channel) -> None:
        self._ray, self._channel, self._kind = ray, channel, ray.remote(Host)
        self._actors: dict[int, Any] = {}

    def start(self, number: int, payload: WorkerPayload, node: str | None) -> None:
        """One for a named `node` is a check of it, and takes no core."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        place = {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, False)} if node else {}
        kind = self._kind.options(num_cpus=int(not node), max_concurrency=2, **place)
        actor = self._actors[number] = kind.remote()
        threading.Thread(target=self._attend, args=(number, actor, payload), daemon=True).start()

    def tell(self, number: int, data: bytes | Bulletin) -> None:
        if actor := self._actors.get(number):
            actor.tell.remote(data)

    def end(self, number: int) -> None:
        if actor := self._actors.pop(number, None):
            self._ray.kill(actor)

    def _attend(self, number: int, actor: Any, payload: WorkerPayload) -> None:
        errors = self._ray.exceptions
        try:
            ended = self._relay(number, actor, payload)
        except errors.GetTimeoutError:
            ended = Ended("was lost: its node stopped answering.")
        except errors.RayError as error:
            ended = Ended(f"was lost, or its node was:\n{str(error).strip()}")
        self.end(number)
        self._channel.send([(number, ended)])

    def _relay(self, number: int, actor: Any, payload: WorkerPayload) -> Ended:
        ray, patience = self._ray, payload.timeout + 5 * LISTEN_SECONDS
        if (version := self._wait_for_room(number, actor)) != __version__:
            return Ended(f"found covey {version} on its node, and this is covey {__version__}.")
        self._channel.send([(number, Placed())])
        ray.get(actor.start.remote(payload), timeout=patience)
        while True:
            events: list[Event] = ray.get(actor.listen.remote(), timeout=patience)
            if relayed := [(number, event) for event in events if not isinstance(event, Ended)]:
                self._channel.send(relayed)
            if events and isinstance(events[-1], Ended):
                return events[-1]

    def _wait_for_room(self, number: int, actor: Any) -> Any:
        ray, began, has_said = self._ray, time.monotonic(), False
        version = actor.version.remote()
        while not ray.wait([version], timeout=2 * LISTEN_SECONDS)[0]:
            is_short = ray.cluster_resources().get("CPU", 0) < len(self._actors)
            if not has_said and time.monotonic() > began + (
                _STARTING_SECONDS if is_short else _ROOM_SECONDS
            ):
                self._channel.send([(number, NoRoom())])
                has_said = True
        return ray.get(version)
