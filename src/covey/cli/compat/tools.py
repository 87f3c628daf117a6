"""The tools that covey replaces: what each of their flags and config keys means here.

Their networks and defaults are the presets of the same names. A meaning is a setting's name, a
table of values, a `Note`, or a function that edits the `Draft`.
"""

from covey.cli.compat.draft import Draft, Flag, Note, Tool, episode_cap, noted, plays, to

_NEVER_WORKED = Note("never worked, and is left out")
_DROPPED = Note("was dropped by the tool itself, and is left out")

# pytorch-a3c

PYTORCH_A3C = Tool(
    "pytorch-a3c",
    env="PongDeterministic-v4",
    seed=1,
    departures="each pixel has its own running mean and variance, weights start orthogonal, and "
    "the evaluator samples an episode every 100k steps",
    flags=[
        Flag("--env-name", "env"),
        Flag("--num-processes", "workers"),
        Flag("--num-steps", noted("rollout_steps", "is a rollout's length; --steps is the budget")),
        Flag("--max-episode-length", episode_cap),
        Flag("--gae-lambda --tau", "gae_lambda"),
        Flag("--entropy-coef", "entropy_weight"),
        Flag("--value-loss-coef", "value_weight"),
        Flag("--max-grad-norm", "max_grad_norm"),
        Flag(
            "--no-shared",
            noted(to(shared_optimizer=False), "gives each worker its own Adam, whatever its value"),
            values="?",
        ),
    ],
)

# tensorflow-rl

_ALGORITHMS = {
    name: {"method": name}
    for name in (
        *("a3c", "a3c-lstm", "a3c-repeat", "sarsa", "dueling", "pgq", "trpo", "cem"),
        *("dqn-cts", "a3c-cts", "a3c-lstm-cts"),
    )
}
_ALGORITHMS |= {
    f"{name}-continuous": {"method": name} for name in ("a3c", "a3c-lstm", "trpo", "cem")
}
_ALGORITHMS |= {"q": {"method": "nstep-q"}, "a3c-sequence-decoder": {"method": "a3c-sequence"}}

_NETWORKS = {
    "NIPS": {"conv_layers": [[16, 8, 4, 0], [32, 4, 2, 0]], "hidden_sizes": [256]},
    "NATURE": {"conv_layers": [[32, 8, 4, 0], [64, 4, 2, 0], [64, 3, 1, 0]], "hidden_sizes": [512]},
    "ATARI-TRPO": {"conv_layers": [[16, 4, 2, 0], [16, 4, 2, 0]], "hidden_sizes": [20]},
    "FC": {"conv_layers": [], "hidden_sizes": [60, 60]},
}


def _frame_skip(draft: Draft, flag: str) -> None:
    skips = draft.numbers(flag)
    draft.set(flag, frame_skip=skips[0] if len(skips) == 1 else [*skips[:-1], skips[-1] - 1])


def _finish_tensorflow_rl(draft: Draft) -> None:
    """The settings that rest on several flags. Much of that tool counts for each worker."""
    number, method = draft.number, draft.method
    workers = draft.workers(default=8)
    if "--fc_layer_sizes" in draft.old and (draft.old.get("--arch") == "FC" or not draft.on_atari):
        draft.set("--fc_layer_sizes", hidden_sizes=draft.numbers("--fc_layer_sizes"))
    if draft.settings.get("optimizer") == "adam":
        betas = [number("--b1", 0.9), number("--b2", 0.999)]
        draft.set("--opt_type", adam_betas=betas, adam_eps=number("--e", 0.1), schedule_floor=1)
    if method in ("nstep-q", "dueling", "sarsa", "dqn-cts"):
        draft.set("", epsilon_steps=workers * number("--epsilon_annealing_steps", 1_000_000))
    if method == "sarsa":
        draft.set("", rollout_steps=number("--grads_update_steps", 5))
    if method in ("dqn-cts", "pgq"):
        draft.set("", replay_size=workers * number("--replay_size", 100_000))
        ratio = number("--batch_update_size", 32) / number("--q_update_interval", 4, positive=True)
        draft.set(
            "",
            replay_ratio=ratio / (number("--max_local_steps", 5, True) if method == "pgq" else 1),
        )
    if method == "dqn-cts":
        draft.set("", replay_warmup=draft.settings["replay_size"] // 10)
        draft.set("", monte_carlo_weight=round(1 - number("--cts_eta", 0.9), 9))
        if workers == 1:
            draft.set("", epsilon_end=number("--final_epsilon", 0.1))
    if method in ("trpo", "cem"):
        episodes, cap = number("--episodes_per_batch", 50), number("--trpo_max_rollout", 1000)
        draft.settings.setdefault("steps", number("--num_epochs", 1000) * episodes * cap)
        draft.notes.append(f"covey counts steps, not episodes, so each is taken to last {cap:,}.")
        if method == "trpo":
            draft.set("", rollout_steps=-(-episodes * cap // workers))
            draft.cap_episodes(cap)
        else:
            draft.set("", population=episodes)
    if method.endswith("-cts") and draft.choice("--density_model", "cts", "pixel-counts") != "cts":
        draft.set("", method=method.removesuffix("-cts"), bonus="pixel-counts")
    if draft.command == "eval":
        draft.episodes = 100


TENSORFLOW_RL = Tool(
    "tensorflow-rl",
    departures="weights start orthogonal, RMSProp's mean square starts at 0, every action of a "
    "game is offered, and vectors are not stacked",
    finish=_finish_tensorflow_rl,
    config_suffixes=(".yaml", ".yml"),
    marks=(
        *("--alg_type", "--load_config", "--num_actor_learners", "--restore_checkpoint"),
        *("--max_global_steps", "--max_local_steps", "--lr_annealing_steps", "--use_monitor"),
        *("--arch", "--fc_layer_sizes", "--no_share_weights", "--single_life_episodes"),
        *("--opt_type", "--opt_mode", "--clip_norm_type", "--q_target_update_steps"),
        "--test",  # which trains nothing
    ),
    flags=[
        Flag("game", "env"),
        Flag("--alg_type", _ALGORITHMS),
        Flag("--load_config"),
        Flag("--env", {"GYM": {}, "ALE": Note("is left out: ale-py runs every game")}),
        Flag("--rom_path", Note("is left out: ale-py has the ROMs, or set ALE_ROMS_DIR")),
        Flag("--num_actor_learners -n", "workers"),
        Flag("seed", "seed"),
        Flag("gamma", "gamma"),
        Flag("--test", plays("eval"), values=0),
        Flag("--train", Note("is what covey train does anyway"), values=0),
        Flag("--restore_checkpoint", plays("resume"), values=0),
        Flag("--visualize -v", {"0": {}, "1": plays("window"), "2": plays("window")}),
        Flag("--use_monitor --record_video", plays("video"), values=0),
        Flag("--arch", _NETWORKS),
        Flag("--fc_layer_sizes", values="+"),
        Flag(
            "--activation",
            {name: {"activation": name} for name in ("relu", "tanh")}
            | {
                "softplus": noted(to(activation="silu"), "has no equivalent; silu is nearest"),
                "selu": noted(to(activation="elu"), "has no equivalent; elu is nearest"),
            },
        ),
        Flag("--no_share_weights", to(separate_critic=True), values=0),
        Flag("--frame_skip", _frame_skip, values="+"),
        Flag("--history_length", "frame_stack"),
        Flag("--use_rgb", to(color=True, frame_stack=1), values=0),
        Flag("--single_life_episodes", to(life_loss_ends_episode=True), values=0),
        Flag("--max_global_steps", "steps"),
        Flag("--max_local_steps", "rollout_steps"),
        Flag("--max_episode_steps", episode_cap),
        Flag(
            "--opt_type",
            {
                "rmsprop": {},
                "adam": {"optimizer": "adam"},
                "adamax": noted(to(optimizer="adam"), "has no equivalent; adam is nearest"),
                "momentum": Note("has no equivalent, so RMSProp is used"),
            },
        ),
        Flag("--opt_mode", {"shared": {}, "local": {"shared_optimizer": False}}),
        Flag("--momentum --alpha", "rmsprop_decay"),
        Flag("--e", "rmsprop_eps"),
        Flag("--b1"),
        Flag("--b2"),
        Flag("--initial_lr -lr", "lr"),
        Flag("--lr_annealing_steps -lra", "schedule_steps"),
        Flag("--clip_norm", "max_grad_norm"),
        Flag(
            "--clip_norm_type",
            {
                "global": {},
                "ignore": {"max_grad_norm": 1e9},
                "local": Note("has no equivalent, so the whole gradient is clipped"),
            },
        ),
        Flag("--clip_loss", Note("has no equivalent. Only dqn bounds its errors, at 1")),
        Flag(
            "--reward_clip_val --reward_clip", Note("has no equivalent: rewards are clipped at 1")
        ),
        Flag(
            "--rescale_rewards",
            noted(
                to(clip_rewards=False, normalize_returns=True), "is nearest to normalize_returns"
            ),
            values=0,
        ),
        Flag("--entropy", "entropy_weight"),
        Flag("--td_lambda", "gae_lambda"),
        Flag("--epsilon_annealing_steps -ea"),
        Flag("--final_epsilon"),
        Flag("--exploration_strategy", Note("was ignored. For Boltzmann, use --set temperature=1")),
        Flag("--temperature", Note("was ignored. For Boltzmann, use --set temperature=N")),
        Flag("--q_target_update_steps", "target_steps"),
        Flag("--grads_update_steps"),
        Flag("--replay_size"),
        Flag("--batch_update_size", "batch_size"),
        Flag("--q_update_interval"),
        Flag("--pgq_fraction", "q_weight"),
        Flag("--max_decoder_steps", "max_sequence"),
        Flag("--num_epochs --trpo_epochs"),
        Flag("--episodes_per_batch --trpo_episodes"),
        Flag("--trpo_max_rollout"),
        Flag("--max_kl", "max_kl"),
        Flag("--cg_subsample", "fisher_share"),
        Flag("--cg_damping", "cg_damping"),
        Flag("--density_model"),
        Flag("--cts_bins", "density_levels"),
        Flag("--cts_rescale_dim", "density_size"),
        Flag("--cts_beta", "bonus_weight"),
        Flag("--cts_eta"),
        Flag("--eta_pgq", _DROPPED),
        Flag("--layer_norm", _DROPPED, values=0),
        Flag("--use_recurrent", Note("was dropped. Use --alg_type a3c-lstm"), values=0),
        Flag("--num_workers", "workers"),
        Flag("--cluster_config", Note("never worked. Use --cluster with a Ray address")),
        Flag("--job_name", _NEVER_WORKED),
        Flag("--task_index", _NEVER_WORKED),
        Flag("--daemonize", _NEVER_WORKED, values=0),
        # Keys of its YAML alone.
        Flag("learning_rate", Note("was ignored by the tool, so it is here too. Use initial_lr")),
        Flag("batch_update_steps", Note("was ignored by the tool. Use q_update_interval")),
        Flag("trpo_episodes", Note("was ignored by the tool. Use episodes_per_batch")),
        Flag("entropy_regularisation_strength", "entropy_weight"),
    ],
)

# MG2033's A2C


def _finish_mg2033(draft: Draft) -> None:
    batch = draft.number("num_envs", 4) * draft.number("unroll_time_steps", 5)
    steps = draft.number("num_iterations", 4_000_000) * batch
    draft.set("", steps=steps, schedule_steps=steps)
    if draft.number("reward_discount_factor", 0.99) != 0.99:
        draft.notes.append("reward_discount_factor was ignored by the tool. Use --gamma.")
    if name := draft.text("experiment_dir"):
        draft.folder, draft.resumes_by_itself = f"experiments/{name}", True
    draft.wants_video = draft.number("record_video_every", -1) > 0
    is_tested = draft.switch("to_test", False)
    if not draft.switch("to_train", True):
        draft.command = "eval"
    elif is_tested:
        draft.notes.append(
            "to_test: once it has trained, play it with `covey eval` or `covey watch`."
        )


MG2033_A2C = Tool(
    "mg2033-a2c",
    departures="nothing presses FIRE for the agent, and RMSProp's mean square starts at 0",
    finish=_finish_mg2033,
    config_suffixes=(".json",),
    flags=[
        Flag("env_name", "env"),
        Flag("env_seed", "seed"),
        Flag("env_class", {"GymEnv": {}}, cure="Name your own environment as file.py:Name."),
        Flag("policy_class", {"CNNPolicy": {}}, cure="Give your own network with --encoder."),
        Flag("num_envs", "workers"),
        Flag("unroll_time_steps", "rollout_steps"),
        Flag("num_stack", "frame_stack"),
        Flag("learning_rate", "lr"),
        Flag("max_to_keep", Note("has no equivalent: the last three checkpoints are kept")),
        *map(Flag, ("num_iterations", "reward_discount_factor", "experiment_dir")),
        *map(Flag, ("record_video_every", "to_train", "to_test")),
    ],
)

# rarilurelo's pytorch_a3c

_OF_ITS_TEST_SCRIPT = {"--env", "--atari", "--frame_num", "--log_dir", "--render", "--monitor"}


def _finish_rarilurelo(draft: Draft) -> None:
    """It has a script to train and one to test, and both take --render and --monitor."""
    is_shown = draft.wants_window or draft.wants_video
    if draft.command == "train" and is_shown and draft.old.keys() <= _OF_ITS_TEST_SCRIPT:
        draft.command = "eval"
        draft.notes.append("Taken for test_a3c.py's. To train, leave out --render and --monitor.")
    draft.folder = draft.text("--model_path") or draft.text("--log_dir")
    if draft.command == "eval":
        draft.episodes, draft.samples = draft.number("--num_rollout", 6), True
    elif "--epoch" in draft.old:
        draft.set("", steps=draft.number("--epoch", 0), schedule_steps=draft.number("--epoch", 0))
    if "--eps" in draft.old:
        draft.set("", rmsprop_eps=float(f"{draft.number('--eps', 0) ** 2:.9g}"))
        draft.notes.append("--eps lay outside RMSProp's root. covey's is inside, so it is squared.")
    if "--gamma" in draft.own:
        draft.notes.append("--gamma was ignored by the tool, but applies here.")


RARILURELO_A3C = Tool(
    "rarilurelo-a3c",
    env="Breakout-v0",
    seed=543,
    departures="weights start orthogonal, RMSProp's epsilon is inside the root, a step's last two "
    "frames are pooled, and vectors are not stacked",
    finish=_finish_rarilurelo,
    flags=[
        Flag("--env", "env"),
        Flag("--atari", Note("needs no flag: covey tells from the id"), values=0),
        Flag("--num_process", "workers"),
        Flag("--epoch"),
        Flag("--local_t_max", "rollout_steps"),
        Flag("--entropy_beta", "entropy_weight"),
        Flag("--v_loss_coeff", "value_weight"),
        Flag("--eps"),
        Flag("--frame_num", "frame_stack"),
        Flag("--render", plays("window"), values=0),
        Flag("--monitor", plays("video"), values=0),
        Flag("--log_dir"),
        Flag("--save_name", Note("has no equivalent: the agent is agent.safetensors")),
        Flag("--save_mode", Note("is not needed: the latest agent and the best are both kept")),
        Flag("--model_path", plays("eval")),
        Flag("--num_rollout", plays("eval")),
    ],
)

TOOLS = (PYTORCH_A3C, TENSORFLOW_RL, MG2033_A2C, RARILURELO_A3C)
