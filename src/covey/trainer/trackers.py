"""MLflow and Weights & Biases. Each is set up by its own environment variables."""

import os
import re
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from covey.runtime.process.channel import Channel
from covey.utils.heartbeat import heartbeat
from covey.utils.settings import as_typed

_LONGEST_PARAMETER = 6000  # characters, in MLflow


class Opening(NamedTuple):
    run_id: str
    """The same each time that the run is resumed."""
    name: str
    settings: Mapping[str, Any]


class Point(NamedTuple):
    step: int
    metrics: Mapping[str, float]


class Closing(NamedTuple):
    files: list[str]
    has_failed: bool


class MLflow:
    def __init__(self, opening: Opening) -> None:
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # its own take minutes
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
        import mlflow

        tag = {"covey.run": opening.run_id}
        query = f"tags.`covey.run` = '{opening.run_id}'"
        found: Any = mlflow.search_runs(filter_string=query, output_format="list")
        if found:
            run = mlflow.start_run(found[0].info.run_id)
        else:
            run = mlflow.start_run(run_name=opening.name, tags=tag)
        self._mlflow, kept = mlflow, run.data.params
        texts = {_tame(n): as_typed(v)[:_LONGEST_PARAMETER] for n, v in opening.settings.items()}
        # A parameter can never change, so what a resumed run has changed becomes a tag.
        mlflow.log_params({name: text for name, text in texts.items() if name not in kept})
        mlflow.set_tags({n: text for n, text in texts.items() if kept.get(n, text) != text})

    def log(self, point: Point) -> None:
        metrics = {_tame(name): value for name, value in point.metrics.items()}
        self._mlflow.log_metrics(metrics, point.step, timestamp=int(1000 * time.time()))

    def close(self, closing: Closing) -> None:
        for file in closing.files:
            self._mlflow.log_artifact(file)
        self._mlflow.end_run("FAILED" if closing.has_failed else "FINISHED")


class WandB:
    def __init__(self, opening: Opening) -> None:
        import wandb

        self._wandb, self._run_id = wandb, opening.run_id
        self._run = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "covey"),
            id=os.environ.get("WANDB_RUN_ID", opening.run_id),
            name=os.environ.get("WANDB_NAME", opening.name),
            config=dict(opening.settings),
            resume="allow",
            allow_val_change=True,
        )
        # Its own step may never go back, as a run's does after a failure.
        self._run.define_metric("*", step_metric="step")

    def log(self, point: Point) -> None:
        self._run.log({**point.metrics, "step": point.step})

    def close(self, closing: Closing) -> None:
        artifact = self._wandb.Artifact(f"agent-{self._run_id}", type="model")
        for file in closing.files:
            artifact.add_file(file)
        self._run.log_artifact(artifact)
        self._run.finish(exit_code=int(closing.has_failed))


TRACKERS: dict[str, type[MLflow | WandB]] = {"mlflow": MLflow, "wandb": WandB}


def serve(name: str, opening: Opening, channel: Channel) -> None:
    """In a process of its own."""
    tracker = TRACKERS[name](opening)
    while isinstance(message := channel.receive(), Point):
        tracker.log(message)
    heartbeat.beat(starting=True)
    tracker.close(message)


def _tame(name: str) -> str:
    """MLflow refuses most punctuation, and what reads as an odd path."""
    return "/".join(re.sub(r"[^\w .-]|^\.|^$", "_", part) for part in name.split("/"))[:250]
