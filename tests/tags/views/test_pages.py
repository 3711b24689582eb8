import pytest

from tags.models import Attribute, Export, Segment, Tag
from tags.segments import saved
from tests.helpers import ADMIN, count, give, retire_all_but, tag, who

MARKUP = "<script>x</script>"


@pytest.fixture(autouse=True)
def users(store):
    tag("vip", 1, 2, 3)
    tag("paid", 3)
    give(1, city="Paris")


def test_users_text_stays_text_on_every_page(admin, api):
    tag(MARKUP, MARKUP)
    give(MARKUP, **{MARKUP: MARKUP})
    segment = saved.save(ADMIN, MARKUP, f'"{MARKUP}"', MARKUP)
    admin.post(f"/exports/new/?segment={segment.pk}")
    paths = [thing.get_absolute_url() for thing in (Tag.objects.last(), Attribute.objects.last())]
    paths += ["/tags/", "/attributes/", "/segments/", segment.get_absolute_url(), "/history/"]
    paths += [
        "/users/",
        f"/users/?id={MARKUP}",
        f'/builder/?q="{MARKUP}" = "{MARKUP}"',
        "/exports/",
    ]
    paths += [f"/exports/{Export.objects.get().pk}/", "/builder/pick/", "/suggest/?tag="]
    for path in [*paths, "/exports/new/?q=ALL", "/admin/tags/segment/", "/admin/tags/export/"]:
        text = admin.get(path).text
        assert "&lt;script&gt;x" in text and MARKUP not in text, path


def test_tags_are_searched_and_sorted(admin):
    def listed(**parameters):
        return [tag.name for tag in admin.get("/tags/", parameters).context["page"]]

    assert (listed(), listed(sort="name"), listed(search="AI")) == (
        ["vip", "paid"],
        ["paid", "vip"],
        ["paid"],
    )


def test_a_rename_keeps_segments_and_a_used_tag_stays(admin):
    admin.post("/builder/save/?q=vip AND NOT paid", {"name": "Unpaid"})
    vip = Tag.objects.get(key="vip").pk
    assert "is taken" in admin.post(f"/catalogue/{vip}/describe/", {"name": "PAID"}).text
    admin.post(f"/catalogue/{vip}/describe/", {"name": "top user", "group": "Value"})
    assert Segment.objects.get().query == '"top user" AND NOT paid'
    assert "Unpaid" in admin.post(f"/catalogue/{vip}/delete/").context["error"]
    admin.post(f"/segments/{Segment.objects.get().pk}/delete/")
    admin.post(f"/catalogue/{vip}/delete/")
    assert [tag.name for tag in Tag.objects.all()] == ["paid"]


def test_a_segment_is_edited_duplicated_and_never_overwritten_by_name(admin):
    pk = saved.save(ADMIN, "Best", "vip").pk
    refused = admin.post("/builder/save/?q=paid", {"name": "best"}).context["form"]
    assert "already" in refused.errors["name"][0]
    admin.post(f"/builder/save/?q=paid&segment={pk}", {"name": "Best"})
    admin.post(f"/segments/{pk}/duplicate/")
    rows = admin.get("/segments/").context["rows"]
    assert [(segment.name, size) for segment, size, _ in rows] == [("Best", 1), ("Best (copy)", 1)]


def test_pasted_ids_are_previewed_then_tagged(admin):
    form = {"tag": "paid", "ids": "1, 3\r\n\r\nnew\n1"}
    preview = admin.post("/tags/paste/", form).context
    assert (preview["impact"].changed, preview["found"].strangers, count("ALL")) == (2, ["new"], 3)
    admin.post("/tags/paste/", form | {"confirm": 1})
    assert who("paid") == ["1", "3", "new"]


def test_an_audience_is_previewed_then_untagged(admin):
    form = {"tag": "vip", "mode": "remove"}
    assert admin.post("/builder/tag/?q=NOT paid", form).context["impact"].changed == 2
    admin.post("/builder/tag/?q=NOT paid", form | {"confirm": 1})
    assert who("vip") == ["3"]


def test_one_user_is_edited(admin):
    saved.save(ADMIN, "Lyon", "city = Lyon")
    lyon = {"set_value": Attribute.objects.get().pk, "value": "Lyon", "confirmed": "value"}
    for form in ({"tag": "paid"}, {"remove_tag": Tag.objects.get(name="vip").pk}, lyon):
        admin.post("/users/?id=1", form)
    assert who("paid AND NOT vip AND city = Lyon") == ["1"]
    assert [s.name for s in admin.get("/users/?id=1").context["segments"]] == ["Lyon"]
    assert admin.get("/users/?id=01").status_code == 404


def test_the_history_groups_api_traffic(admin, api):
    for user in (7, 8):
        api.ok("POST", "/users", {"ids": [user]})
    assert len(admin.get("/history/").context["rows"]) == 3
    [row] = admin.get("/history/api/").context["page"]
    assert (row["actor"], row["writes"], row["written"]) == ("admin-token", 2, 2)
    assert (
        len(admin.get("/history/", {"day": row["day"], "token": row["actor"]}).context["rows"]) == 2
    )


def test_the_admin_action_exports_anyone_in_the_chosen_segments(admin):
    chosen = [saved.save(ADMIN, q, q).pk for q in ("paid", "city = Paris")]
    form = {"action": "export_txt", "_selected_action": chosen}
    assert b"".join(admin.post("/admin/tags/segment/", form)) == b"1\n3\n"
    assert Export.objects.get().actor == "admin"


def test_sizes_on_pages_leave_out_the_retired(admin):
    give(2, city="Paris")
    retire_all_but("2", "3")
    city = Attribute.objects.get().get_absolute_url()
    for path, sizes in {"/tags/": [2, 1], "/attributes/": [1], city: [1]}.items():
        assert [thing.size for thing in admin.get(path).context["page"]] == sizes
    assert admin.get(city).context["count"] == 1
    assert 'muted">2<' in admin.get("/builder/pick/?search=vip").text


def test_a_pasted_id_with_a_nul_is_refused_beside_the_list_and_not_read_as_another(admin):
    for url in ("/tags/paste/", "/users/erase/"):
        form = admin.post(url, {"tag": "vip", "ids": "1\x002"}).context["form"]
        assert list(form.errors) == ["ids"] and "Line 1" in form.errors["ids"][0]


def test_a_form_that_is_sent_twice_says_what_it_did_once(admin):
    tag("vip", 1, 2)
    for _click in range(2):
        answer = admin.post("/users/erase/", {"counted": "1", "key": "k", "confirm": 1})
    assert admin.get(answer.url).text.count("Users erased: 1.") == 1
