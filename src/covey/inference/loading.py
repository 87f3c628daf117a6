"""`covey.load`: from a run folder or a model file to an agent."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from covey.envs.source import EnvLike, names_user_code
from covey.inference.agent import Agent
from covey.storage.model_file import open_model


def load(
    path: str | os.PathLike[str],
    *,
    best: bool = False,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    encoder: Any = None,
    method: Any = None,
) -> Agent:
    """Load the agent in a run folder or a model file. No environment is built.

    Args:
        path: A run folder, or a `.safetensors` model file.
        best: Take the run's best agent, not its latest.
        env: What `Agent.make_env` builds, in place of the run's own environment. A model file
            alone needs this if its environment is user code.
        env_args: Arguments for the environment, laid over the run's own unless `env` is another.
        encoder: The user's encoder that the agent was trained with. A model file alone needs
            this, and so does a run that was given the class itself.
        method: Likewise, for a user's method that has its own `Head`.
    """
    model = open_model(Path(path), best, encoder, method)
    if env is None and (Path(path).is_dir() or not names_user_code(model.env)):
        env = model.env
    saved_args = model.env_args if _is_same_env(env, model.env) else {}
    return Agent(model, env, {**saved_args, **(env_args or {})})


def own_copy(source: Agent | str | os.PathLike[str]) -> Agent:
    """Of an agent, or of that of a `Run`, a folder or a file."""
    agent: Any = getattr(source, "agent", source)
    return agent.fork() if isinstance(agent, Agent) else load(agent)


def _is_same_env(env: EnvLike | None, saved: str) -> bool:
    """By the last part of the name alone, since files move and a class has many names."""
    name = env if isinstance(env, str) else getattr(env, "__name__", "")
    return name.rpartition(":")[2].strip("<>") == saved.rpartition(":")[2].strip("<>")
