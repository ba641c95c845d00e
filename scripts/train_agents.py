"""Train a recurrent agent on fresh reversal schedules, then benchmark it and fit a model to it.

Needs the `rl` extra. Exits with 1 unless the agent is clearly above chance.
"""

import argparse
import sys
from pathlib import Path

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.env_util import make_vec_env

import choicegym as cg
from choicegym.support.files import atomic_path, refuse_existing
from choicegym.support.progress import progress

ENVIRONMENTS = 64
CLEARLY_ABOVE_CHANCE = 0.6


def train(steps: int, seed: int) -> RecurrentPPO:
    model = RecurrentPPO(
        "MlpLstmPolicy",
        make_vec_env("choicegym/Reversal-v0", n_envs=ENVIRONMENTS, seed=seed),
        n_steps=45,
        batch_size=720,
        n_epochs=3,
        learning_rate=lambda remaining: 6e-3 * min(1.0, 2 * remaining),
        # Either choice reveals which option won, so a choice affects only its own reward.
        gamma=0.0,
        ent_coef=0.01,
        policy_kwargs={
            "lstm_hidden_size": 32,
            "enable_critic_lstm": False,
            "net_arch": {"pi": [32], "vf": []},
            "activation_fn": torch.nn.ReLU,
        },
        seed=seed,
    )
    with progress("Training", steps) as advance:
        return model.learn(steps, callback=lambda *_: advance(ENVIRONMENTS) or True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="for the weights and the report")
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    weights = arguments.out / "recurrent_ppo.zip"
    refuse_existing([weights, arguments.out / "report.html"], overwrite=False)
    model = train(arguments.steps, arguments.seed)
    with atomic_path(weights) as scratch:
        model.save(scratch)

    agents = {
        "recurrent_ppo": model,
        "thompson_0.8": cg.reference_agent("thompson", "reversal", discount=0.8),
    }
    result = cg.benchmark(agents, "reversal", seed=arguments.seed)
    print(result)
    print(result.findings.loc["recurrent_ppo"].round(3).to_string())
    print(result.parameters.loc["recurrent_ppo"].round(3).to_string())
    print(f"Wrote {result.write(arguments.out)}")
    accuracy = result.measures.loc["recurrent_ppo", "accuracy", "all"]
    print(f"Accuracy {accuracy['mean']:.3f}, from {accuracy['low']:.3f} to {accuracy['high']:.3f}")
    if accuracy["low"] < CLEARLY_ABOVE_CHANCE:
        sys.exit(f"That is not clearly above chance, which takes {CLEARLY_ABOVE_CHANCE}.")


if __name__ == "__main__":
    main()
