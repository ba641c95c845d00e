"""A cached, batched language model against plain calls on the whole text: agreement and time.

    python scripts/benchmark_language.py [MODEL] [CALLS]

Plain calls for all 8 × 135 trials take most of an hour, so CALLS of them are made, evenly spread
over the trials and the episodes, and their time is scaled up.
"""

import re
import sys
import time

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import choicegym as cg

EPISODES, TRIALS = 8, 135


def main(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct", calls: str = "27") -> None:
    model, task = cg.LanguageModel(name), cg.ReversalTask(conditions=["HVLN"])
    started = time.perf_counter()
    run = model.play(task, EPISODES, seed=0)
    cached = time.perf_counter() - started
    started = time.perf_counter()
    one_pass = model.probabilities(run.trials, seed=0)
    scoring = time.perf_counter() - started

    tokenizer = AutoTokenizer.from_pretrained(name)
    plain = AutoModelForCausalLM.from_pretrained(name, dtype="float32").eval()
    trials, gaps = ((np.arange(int(calls)) + 0.5) * TRIALS / int(calls)).astype(int), []
    started = time.perf_counter()
    for number, trial in enumerate(trials):
        episode = number % EPISODES
        text = run.transcripts["text"][episode]
        prompt = text[: list(re.finditer("<<", text))[trial].end()]
        names = tokenizer.convert_tokens_to_ids(re.findall(r"\b[A-Z]\b", prompt.splitlines()[-1]))
        with torch.inference_mode():
            inputs = tokenizer(prompt, return_tensors="pt")
            logits = plain(**inputs, use_cache=False, logits_to_keep=1).logits[0, -1, names]
        gaps.append(abs(logits.softmax(0).numpy() - run.probabilities[episode * TRIALS + trial]))
    uncached = (time.perf_counter() - started) / len(trials) * EPISODES * TRIALS

    print(f"Cached and batched: {cached:.1f} s for {EPISODES} episodes of {TRIALS} trials")
    print(
        f"Plain calls: {uncached:.0f} s, scaled from {len(trials)}: {uncached / cached:.1f} times"
    )
    print(f"Largest gap from plain calls: {np.max(gaps):.1e}")
    print(f"One pass: {scoring:.1f} s, largest gap {abs(one_pass - run.probabilities).max():.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
