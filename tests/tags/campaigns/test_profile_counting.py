from tags.campaigns import profiles
from tags.store.catalogue import parse
from tests.helpers import tag


def test_counts_are_current_for_sparse_and_dense_tags(engine):
    tag("others", *range(20_001, 30_000))
    tag("vip", *range(20_000))
    for last in (300, 300, 18_000):
        tag("paid", *range(last), 25_000)
        [paid] = profiles.of(parse("vip")).over
        assert (paid.inside.hits, paid.overall.hits) == (last, last + 1)
