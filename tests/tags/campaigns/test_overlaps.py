from tags.campaigns import overlaps
from tags.query.printer import to_text
from tags.store.catalogue import parse
from tests.helpers import who


def audiences_of(crowd):
    tags = crowd.tags
    found = {
        "vip AND even": tags["vip"] & tags["even"],
        "paid OR rare": tags["paid"] | tags["rare"],
        "NOT lapsed": crowd.users - tags["lapsed"],
        "ALL": crowd.users,
    }
    return list(map(parse, found)), [members & crowd.users for members in found.values()]


def test_regions_and_pairs_agree_with_plain_sets(crowd):
    queries, sets = audiences_of(crowd)
    for size, regions in ((2, 3), (3, 7), (4, 6)):
        found = overlaps.of(queries[:size])
        assert found.sizes == list(map(len, sets[:size])) and len(found.regions) == regions
        assert found.union.users == len(set.union(*sets[:size]))
        for region in found.regions:
            members = set.intersection(*(sets[index] for index in region.within))
            if size < 4:
                members = members.difference(*(sets[i] for i in {*range(size)} - {*region.within}))
            assert region.users == len(members)
            assert set(who(to_text(region.query))) == members
