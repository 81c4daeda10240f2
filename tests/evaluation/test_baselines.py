import numpy as np
import pytest

from tutelage.evaluation.baselines import PEERS


@pytest.mark.parametrize("peer", PEERS.values(), ids=PEERS)
def test_a_peer_is_tuned_for_unseen_tasks(peer):
    x = np.random.default_rng(0).normal(size=(240, 1))
    tasks = np.arange(240) % 2

    def chosen(labels):
        return peer.fit(x, labels.astype(int), tasks).get_params()[peer.parameter]

    # Where the tasks disagree, whatever is learned from one misleads on the other.
    assert chosen((x[:, 0] > 0) == tasks) == peer.ladder[0]
    assert chosen(x[:, 0] > 0) in peer.ladder[2:]


@pytest.mark.parametrize("peer", PEERS.values(), ids=PEERS)
@pytest.mark.parametrize("tasks", [np.zeros(80, dtype=int), np.repeat([0, 1], 40)])
def test_a_peer_learns_even_where_no_task_can_be_held_out(peer, tasks):
    x, labels = np.linspace(-2, 2, 80)[:, None], np.repeat([0, 1], 40)
    assert peer.fit(x, labels, tasks).score(x, labels) > 0.9
