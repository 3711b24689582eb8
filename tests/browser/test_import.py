from playwright.sync_api import expect


def upload(page, name, content):
    page.goto("/import/")
    file = {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
    page.get_by_label("File").set_input_files(file)
    page.get_by_role("button", name="Upload and preview").click()


def test_a_table_is_corrected_in_its_preview_and_imported(admin_page, site):
    page = admin_page
    upload(page, "people.csv", "ref,vip,city\na,yes,Paris\nb,no,Lyon\na,yes,Nice\n")
    expect(page.get_by_role("alert")).to_contain_text("No column is named like an ID")
    expect(page.get_by_role("button", name="Import")).to_be_disabled()
    page.get_by_label("ID column").select_option("ref")
    expect(page.get_by_role("alert")).to_contain_text("line 4")
    page.get_by_label("If a user's rows differ").select_option("last")
    expect(page.get_by_role("button", name="Import 2 users")).to_be_visible()

    page.reload()
    page.get_by_role("button", name="Import 2 users").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()
    assert site.members("vip AND city = Nice") == ["a"]


def test_a_large_list_is_previewed_by_the_worker(admin_page, site):
    page = admin_page
    upload(page, "winners.txt", "".join(f"{n}\n" for n in range(200_000)))
    expect(page.get_by_role("alert")).to_contain_text("list of users")
    page.get_by_label("A list for one tag").check()
    expect(page.get_by_role("rowheader", name="winners")).to_be_visible()
    page.get_by_label("Tag", exact=True).fill("May draw")
    page.get_by_label("Tag", exact=True).press("Enter")
    expect(page.get_by_role("rowheader", name="May draw")).to_be_visible()
    assert site.count("ALL") == 0

    page.get_by_role("button", name="Import 200,000 users").click()
    expect(page.get_by_role("link", name="May draw")).to_be_visible()
    assert site.count('"May draw"') == 200000


def test_a_log_with_a_bad_row(admin_page, site):
    page = admin_page
    rows = "1;03.04.2024;1.200,50;3\n1;05.04.2024;7,5;3\n2;soon;1;0\n3;06.04.2024;N/A;1\n"
    upload(page, "orders.csv", f"user_id;date;amount;flags\n{rows}")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("A log of who").check()
    expect(page.get_by_role("alert")).to_contain_text("shows which day")
    page.get_by_label("Dates", exact=True).select_option("dmy")
    expect(page.get_by_role("alert")).to_contain_text("line 4")
    page.get_by_label("Leave out bad rows").check()
    expect(page.get_by_role("link", name="Download 1 rejected row")).to_be_visible()
    page.get_by_label("Read amount as").select_option("amount=sum")
    expect(page.locator("#outcome").get_by_role("rowheader", name="amount")).to_be_visible()
    page.get_by_label("Read flags as").select_option("flags=mask")
    page.get_by_label("Tags for bits").fill("gift, express")
    page.get_by_label("Tags for bits").press("Enter")
    expect(page.get_by_role("rowheader", name="express")).to_be_visible()

    page.get_by_role("button", name="Import 2 users").click()
    expect(page.get_by_role("link", name="Undo…")).to_be_visible()
    assert site.count("days(orders) = 2 AND amount = 1208 AND express") == 1


def hold_previews(page):
    """From now on a changed control's request gets no answer. Returns those requests."""
    held = []

    def hold(route):
        if route.request.method == "POST" and "hx-request" in route.request.headers:
            held.append(route)
        else:
            route.fallback()

    page.route("**/import/*/", hold)
    return held


def test_one_press_imports_under_the_name_just_typed(admin_page, site):
    page = admin_page
    upload(page, "winners.txt", "1\n2\n")
    page.get_by_label("A list for one tag").check()
    expect(page.get_by_role("rowheader", name="winners")).to_be_visible()
    page.get_by_label("Tag", exact=True).fill("May draw")
    page.get_by_role("button", name="Import 2 users").click(delay=400)
    expect(page.get_by_role("link", name="May draw")).to_be_visible()

    done = page.url
    page.get_by_role("link", name="Undo…").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("heading", name="History")).to_be_visible()
    page.goto(done)
    expect(page.get_by_role("status").filter(has_text="was undone by admin")).to_be_visible()
    expect(page.get_by_role("link", name="Undo…")).to_have_count(0)

    upload(page, "orders.csv", "user_id,date,flags\n1,2024-03-01,1\n1,2024-03-02,1\n")
    page.get_by_role("button", name="Read it as a log").click()
    page.get_by_label("Read flags as").select_option("flags=mask")
    page.get_by_label("Tags for bits").fill("gift")
    page.get_by_label("Tags for bits").press("Enter")
    expect(page.get_by_role("rowheader", name="gift")).to_be_visible()
    hold_previews(page)
    page.get_by_label("Event", exact=True).fill("buy")
    page.get_by_label("Tags for bits").fill("express")
    expect(page.locator("form.htmx-request")).to_be_visible()
    page.get_by_role("button", name="Import 1 user").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()
    assert site.count("days(buy) = 2 AND express") == 1


def test_a_press_never_takes_away_what_was_not_shown(admin_page, site):
    page = admin_page
    upload(page, "users.csv", "id,tags\n1,vip\n2,vip\n")
    page.get_by_role("button", name="Import 2 users").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()

    upload(page, "next.csv", "id,tags\n1,new\n")
    expect(page.get_by_label("A column of tags")).to_have_value("")
    expect(page.get_by_role("button", name="Import")).to_be_disabled()
    page.get_by_label("A list for one tag").check()
    expect(page.get_by_role("rowheader", name="next")).to_be_visible()
    held = hold_previews(page)
    page.get_by_label("What to do").select_option("replace")
    page.get_by_role("button", name="Import 1 user").click()
    expect(page.get_by_text("Nothing is imported yet")).to_be_visible()
    page.get_by_label("Tag", exact=True).fill("vip")
    page.get_by_role("button", name="Import 1 user").click()
    expect(page.get_by_text("This takes 1 tag")).to_be_visible()
    assert held and site.count("vip") == 2
    page.get_by_role("button", name="Import 1 user").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()
    assert site.count("vip") == 1
