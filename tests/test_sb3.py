import gymnasium as gym
import numpy as np
import pytest
import torch
from toys import ACTIONS, OBSERVATIONS, VECTOR, Match, image

import irlkit as ik

sb3 = pytest.importorskip("stable_baselines3")
TWO, SMALL = gym.spaces.Discrete(4), {"buffer_size": 10}
ELU = {"policy_kwargs": {"activation_fn": torch.nn.ELU}}


@pytest.mark.parametrize(
    ("algorithm", "policy", "observations", "actions", "options"),
    [
        ("PPO", "MlpPolicy", VECTOR, TWO, {}),
        ("PPO", "CnnPolicy", image(40, 44, 3), TWO, {}),
        ("PPO", "MlpPolicy", gym.spaces.Discrete(9), ACTIONS["multi-discrete"], {}),
        ("A2C", "MlpPolicy", VECTOR, ACTIONS["box"], ELU),
        ("DQN", "MlpPolicy", VECTOR, TWO, SMALL),
        ("SAC", "MlpPolicy", VECTOR, ACTIONS["box"], SMALL),
        ("TD3", "MlpPolicy", VECTOR, ACTIONS["box"], {**SMALL, "policy_kwargs": {"net_arch": [9]}}),
    ],
)  # fmt: skip
def test_a_saved_model_acts_as_the_library_does(
    algorithm, policy, observations, actions, options, tmp_path
):
    env = Match(observations, actions)
    model = getattr(sb3, algorithm)(policy, env, seed=0, **options)
    for weights in model.policy.parameters():
        weights.data += 0.1 * torch.randn_like(weights)
    model.save(tmp_path / "model.zip")
    obs = np.array([observations.sample() for _ in range(50)])
    expected = model.predict(obs, deterministic=True)[0]
    np.testing.assert_allclose(
        ik.load_expert(tmp_path / "model.zip", env)(obs), expected, atol=1e-4
    )


def test_what_cannot_be_run_from_weights_is_refused(tmp_path):
    path = tmp_path / "model.zip"
    sb3.PPO("MultiInputPolicy", Match(gym.spaces.Dict(a=OBSERVATIONS["vector"]), TWO)).save(path)
    with pytest.raises(ValueError, match="pass the model as the policy"):
        ik.load_expert(path)
    sb3.PPO("MlpPolicy", Match(VECTOR, ACTIONS["box"])).save(path)
    with pytest.raises(ValueError, match=r"load_expert\(path, env\)"):
        ik.load_expert(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="damaged"):
        ik.load_expert(path)
