"""The recurrent network and its training. This is the only file that imports PyTorch.

One GRU, with one set of weights, follows each option through a run of learning. So renaming or
moving the options changes nothing. A running mean over all of a person's earlier choices tells the
readout what kind of chooser they are, and outlasts the restarts.
"""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from choicegym.studies.prediction.sequences import EVENTS, Batch, Sequences, Singles
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.progress import progress

TRAITS, READOUT = 12, 32
# A person's running mean starts as if from this many choices of the typical person.
PRIOR_CHOICES = 15
TRIALS_A_BATCH, TRIALS_TO_PREDICT = 4000, 30_000
LEARNING_RATE, WEIGHT_DECAY = 0.035, 0.01
VALIDATION_SHARE, CHECKS, PATIENCE = 0.1, 15, 4

# First weights come from PyTorch's global generator, which a Dask worker's threads share.
_seeding = threading.Lock()


class Network(nn.Module):
    def __init__(self, hidden: int, inputs: int) -> None:
        super().__init__()
        self.recurrent = nn.GRU(EVENTS + inputs, hidden)
        self.own = nn.Linear(hidden + inputs, READOUT)
        self.rivals = nn.Linear(hidden + inputs, READOUT, bias=False)
        self.style = nn.Linear(TRAITS + 1, 2 * READOUT)
        self.lesson = nn.Linear(READOUT, TRAITS)
        self.base = nn.Linear(READOUT, 1, bias=False)
        with torch.no_grad():
            # Some units start out remembering for a trial, and some for dozens.
            self.recurrent.get_parameter("bias_hh_l0")[hidden : 2 * hidden] = torch.linspace(
                -1, 4, hidden
            )
            self.style.weight *= 0.1

    def features(self, states: Tensor, screen: Tensor, offered: Tensor) -> Tensor:
        """[trial, slot, feature]: each option beside the others on offer."""
        own = torch.cat([states, screen], dim=-1)
        return torch.tanh(self.own(own) + self.rivals(_mean(own, offered))[:, None])

    def lessons(self, features: Tensor, offered: Tensor, chosen: Tensor) -> Tensor:
        """[trial, trait]: what each choice says of the chooser. The last trait counts choices."""
        free = ((chosen >= 0) & (offered.sum(dim=1) > 1))[:, None]
        taken = features[torch.arange(len(chosen)), chosen.clamp(min=0)]
        typical = torch.softmax(_masked(self.base(features)[..., 0], offered), dim=1)
        surprise = taken - (typical[..., None] * features).sum(dim=1)
        return torch.cat([self.lesson(surprise), torch.ones(len(free), 1)], dim=1) * free

    def logits(self, features: Tensor, offered: Tensor, lessons_so_far: Tensor) -> Tensor:
        traits = lessons_so_far / (lessons_so_far[:, -1:] + PRIOR_CHOICES)
        shift, gain = self.style(traits).chunk(2, dim=1)
        weights = (self.base.weight + shift) * torch.exp(gain.clamp(-3, 3))
        return _masked((features * weights[:, None]).sum(dim=-1), offered)

    def forward(self, batch: Batch) -> Tensor:
        """[trial, slot]: log probabilities."""
        events, screen, offered, chosen, person, place, run, step = map(
            torch.from_numpy,
            (
                *(batch.events, batch.screen, batch.offered, batch.chosen),
                *(batch.person, batch.place, batch.run, batch.step),
            ),
        )
        states = _before(events, step, run, self._follow)
        features = self.features(states, screen, offered)
        lessons = self.lessons(features, offered, chosen)
        so_far = _before(lessons, place, person, lambda padded: padded.cumsum(dim=0))
        return torch.log_softmax(self.logits(features, offered, so_far), dim=1)

    def _follow(self, events: Tensor) -> Tensor:
        states: Tensor = self.recurrent(events.flatten(1, 2))[0]
        return states.reshape(*events.shape[:3], -1)

    def loss(self, batch: Batch) -> Tensor:
        chosen, scored = torch.from_numpy(batch.chosen.clip(0)), torch.from_numpy(batch.scored)
        scores: Tensor = self(batch).gather(1, chosen[:, None])[:, 0]
        return -(scores * scored).sum() / max(int(scored.sum()), 1)


def _before(values: Tensor, step: Tensor, sequence: Tensor, accumulate: Any) -> Tensor:
    """For each trial, what `accumulate` makes of the earlier ones of its sequence; at first, 0."""
    steps, count = int(step.max()) + 1, int(sequence.max()) + 1
    places = step * count + sequence
    padded = values.new_zeros(steps * count, *values.shape[1:]).index_copy(0, places, values)
    after: Tensor = accumulate(padded.reshape(steps, count, *values.shape[1:]))
    return torch.cat([torch.zeros_like(after[:1]), after]).flatten(0, 1).index_select(0, places)


def _mean(values: Tensor, offered: Tensor) -> Tensor:
    return (values * offered[..., None]).sum(dim=1) / offered.sum(dim=1, keepdim=True).clamp(min=1)


def _masked(logits: Tensor, offered: Tensor) -> Tensor:
    return logits.masked_fill(~offered, -1e9)


@contextmanager
def _one_thread() -> Iterator[None]:
    """More threads do not pay at this size, and would change the sums."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _in_batches(table: Sequences, people: Ints, trials: int) -> Iterator[Batch]:
    total = np.diff(table.index.participant_starts)[people].sum()
    return map(table.batch, np.array_split(people, np.clip(round(total / trials), 1, len(people))))


def train(table: Sequences, hidden: int, inputs: int, steps: int, seed: int) -> Network:
    """Keep the weights that do best on some people who are set aside."""
    rng = np.random.default_rng(seed)
    people = rng.permutation(len(table.index.participants))
    aside, taught = np.split(people, [max(1, round(VALIDATION_SHARE * len(people)))])
    validation = list(_in_batches(table, aside, TRIALS_TO_PREDICT))

    def batches() -> Iterator[Batch]:
        while True:
            yield from _in_batches(table, rng.permutation(taught), TRIALS_A_BATCH)

    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = best = Network(hidden, inputs)
    with _one_thread(), progress("Training", steps) as advance:
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        least, worse = np.inf, 0
        for step, batch in zip(range(1, steps + 1), batches(), strict=False):
            rate = LEARNING_RATE * min(step / 10, 1, 2 * (1 - (step - 1) / steps))
            optimiser.param_groups[0]["lr"] = rate
            optimiser.zero_grad()
            torch.autograd.backward(network.loss(batch))
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step()
            advance(1)
            if (steps - step) % max(1, steps // CHECKS) == 0:
                with torch.no_grad():
                    loss = sum(float(network.loss(one)) for one in validation)
                if loss < least:
                    least, best, worse = loss, copy.deepcopy(network), 0
                # While the rate is high, the loss jumps about without any overfitting.
                elif (worse := worse + (loss > 1.02 * least)) == PATIENCE:
                    break
    return best.requires_grad_(False)


def predict(network: Network, table: Sequences) -> Floats:
    """[trial, slot]: probabilities."""
    people = np.arange(len(table.index.participants))
    with _one_thread():
        found = [network(batch) for batch in _in_batches(table, people, TRIALS_TO_PREDICT)]
    return torch.cat(found).double().exp().numpy()


class Stepper:
    """The network one trial at a time, in several episodes at once."""

    def __init__(self, network: Network, episodes: int, slots: int) -> None:
        self._network = network
        self._states = torch.zeros(episodes, slots, network.recurrent.hidden_size)
        self._lessons = torch.zeros(episodes, TRAITS + 1)

    def restart(self, learning: Bools, person: Bools) -> None:
        self._states[torch.from_numpy(learning | person)] = 0
        self._lessons[torch.from_numpy(person)] = 0

    def log_probabilities(self, offered: Bools, screen: Singles) -> Floats:
        mask = torch.from_numpy(offered)
        features = self._network.features(self._states, torch.from_numpy(screen), mask)
        logits = self._network.logits(features, mask, self._lessons)
        return torch.log_softmax(logits.double(), dim=1).numpy()

    def learn(self, offered: Bools, screen: Singles, chosen: Ints, events: Singles) -> None:
        network, mask = self._network, torch.from_numpy(offered)
        features = network.features(self._states, torch.from_numpy(screen), mask)
        self._lessons += network.lessons(features, mask, torch.from_numpy(chosen))
        step, states = torch.from_numpy(events).flatten(0, 1), self._states.flatten(0, 1)
        self._states = network.recurrent(step[None], states[None])[1].reshape(self._states.shape)
