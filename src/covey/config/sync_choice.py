"""Which sync mode a run uses, and which it cannot."""

from covey.errors import InputError, SettingError
from covey.methods.registry import MethodEntry
from covey.optim import OptimizerSettings
from covey.runtime.modes.registry import MODES


def choose_sync(
    asked: str | None, method: MethodEntry, workers: int, device: str, on_cluster: bool
) -> str:
    usual = first = method.sync_modes[0]
    if on_cluster:
        usual = "server" if usual == "hogwild" else usual
    elif workers == 1 and usual != "central":
        usual = "local"
    sync = asked or (usual if device == "cpu" else "central")
    if device != "cpu" and (sync != "central" or sync not in method.sync_modes):
        raise InputError(
            f"--device {device} is for the one learner of --sync central, which impala and ppo "
            "can use.",
            "Choose one of those methods and that mode, or use --device cpu.",
        )
    if method.has_one_worker and (sync != "local" or workers > 1 or on_cluster):
        raise InputError(
            f"{method.name} keeps one memory, so it runs as one worker under --sync local.",
            "Leave --workers, --sync and --cluster out, or use --method dqn.",
        )
    if sync not in method.sync_modes and "hogwild" not in method.sync_modes:
        raise SettingError(
            "sync",
            f"{method.name} makes one update from all its workers' steps, and under --sync {sync} "
            "they do not wait for each other.",
            "Use --sync lockstep, or --method ppo.",
        )
    if sync not in method.sync_modes:
        raise SettingError(
            "sync",
            f"{method.name} must learn from its own latest policy and environments, and under "
            f"--sync {sync} actors lag.",
            f"Use --sync {first}, or --method impala, which corrects for that.",
        )
    if on_cluster and not MODES[sync].run_on_cluster:
        raise SettingError(
            "sync",
            f"--sync {sync} works on one machine only.",
            f"Leave it out, and a cluster uses {usual}.",
        )
    if sync == "local" and workers > 1:
        raise InputError(f"--sync local runs one worker, not {workers}.", f"Use --sync {first}.")
    return sync


def require_sendable(
    sync: str, on_cluster: bool, optimization: OptimizerSettings, bonus: object
) -> None:
    """Some state is shared well through memory alone."""
    if sync == "server" and not optimization.shared_optimizer:
        raise SettingError(
            "shared_optimizer",
            "Under --sync server one optimiser applies every gradient.",
            "Use --set shared_optimizer=true.",
        )
    if bonus == "cts" and (on_cluster or sync == "server"):
        raise InputError(
            "The cts model is too large to send with each update.",
            "Train on one machine under hogwild or lockstep, or use the method without it, with "
            "--bonus pixel-counts.",
        )
