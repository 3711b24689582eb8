import numpy as np
import pytest

from tags.imports.columns.cells import BLANK, grouped, pairs


@pytest.mark.parametrize("rows", [0, 1000, 500_000])
def test_each_label_gets_its_own_users(rows):
    random = np.random.default_rng(0)
    labels, positions = random.integers(BLANK, 4, rows), random.integers(3 << 20, size=rows)
    found = {
        k: users.positions().tolist() for k, users in grouped(pairs(labels, positions)).items()
    }
    assert found == {k: sorted(set(positions[labels == k].tolist())) for k in set(labels.tolist())}
