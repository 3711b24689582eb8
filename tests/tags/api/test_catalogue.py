from tests.helpers import who


def test_members_count_real_changes(api):
    api.ok("POST", "/tags/a%2Fb/members", {"add": [1, 2]})
    answer = api.ok("POST", "/tags/A%2FB/members", {"add": [2, 3], "remove": [1, 9]})
    assert (answer["added"], answer["removed"]) == (1, 1)
    assert who('"a/b"') == ["2", "3"] and who("ALL") == ["1", "2", "3"]
    assert "both" in api.refused(400, "POST", "/tags/x/members", {"add": [1], "remove": ["1"]})


def test_what_a_segment_uses_cannot_be_deleted(api):
    api.ok("POST", "/tags/vip/members", {"add": [1, 2]})
    saved = api.ok("PUT", "/segments/Best%20ones", {"query": "vip"})
    assert saved == {
        **{"name": "Best ones", "query": "vip", "count": 2, "revision": 1},
        **{"owner": "admin-token", "locked": False, "archived": False},
    }
    api.refused(409, "PUT", "/segments/best%20ones", {"query": "ALL", "revision": 0})
    assert "Best ones" in api.refused(409, "DELETE", "/tags/vip")
    api.ok("DELETE", "/segments/best%20ones")
    api.ok("DELETE", "/tags/vip")
    api.refused(404, "DELETE", "/tags/vip")
    api.refused(404, "GET", "/segments/Best%20ones")
