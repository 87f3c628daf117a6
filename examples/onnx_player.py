"""Play an exported agent with onnxruntime alone: no PyTorch, and no covey.

covey export runs/pole --onnx pole.onnx
python examples/onnx_player.py pole.onnx CartPole-v1
"""

import sys

import gymnasium as gym
import numpy as np
import onnxruntime


def play(file, env_id):
    session, env = onnxruntime.InferenceSession(file), gym.make(env_id)
    # An agent with a memory takes a state, which is zeros when an episode starts.
    memory = {
        each.name: np.zeros((1, each.shape[1]), np.float32)
        for each in session.get_inputs()
        if each.name == "state"
    }
    (observation, _), score, is_over = env.reset(seed=0), 0.0, False
    while not is_over:
        actions, *states = session.run(None, {"obs": np.asarray([observation]), **memory})
        memory = dict(zip(memory, states, strict=True))
        observation, reward, terminated, truncated, _ = env.step(actions[0])
        score, is_over = score + reward, terminated or truncated
    return score


if __name__ == "__main__":
    print(play(*sys.argv[1:]))
