import io

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from tags.exports import merging


def batches(numbers, size):
    for start in range(0, len(numbers), size):
        some = numbers[start : start + size]
        yield [pa.array(some), pa.array([str(n) if n % 3 else None for n in some], pa.string())]


@given(st.dictionaries(st.integers(0, 300), st.integers(0, 3)), st.integers(1, 9))
def test_runs_come_back_from_one_file_as_one_ascending_list(run_of, size):
    file = io.BytesIO()
    runs = [sorted(n for n in run_of if run_of[n] == run) for run in range(4)]
    spooled = [merging.spooled(file, batches(run, size)) for run in runs]
    rows = [
        row
        for batch in merging.merged(spooled)
        for row in zip(*(array.to_pylist() for array in batch), strict=True)
    ]
    assert rows == [(n, str(n) if n % 3 else None) for n in sorted(run_of)]


def test_a_merge_holds_only_what_it_reads_ahead():
    read, written = [], 0

    def counted(run):
        for batch in batches(np.arange(run, 3000, 3).tolist(), 10):
            read.append(len(batch[0]))
            yield batch

    for batch in merging.merged([counted(run) for run in range(3)]):
        assert sum(read) - written <= 3 * 20
        written += len(batch[0])
    assert written == 3000
