import pytest


@pytest.mark.parametrize(
    ("users", "take_up", "cost", "shown"),
    [
        (3, "100", "0.1", ">0.30<"),
        (12_345, "12.5%", "0.07", ">108.01875<"),
        (1000, "50", "20", ">10,000<"),
        (10**8, "100", "123456789012345678.123456789", ">12,345,678,901,234,567,812,345,678.90<"),
        (0, "10", "5", ">0<"),
        (5, "101", "5", "from 0 to 100"),
        (5, "10", "1e9", "like 5 or 0.75"),
        (5, "10", "", "Users × take-up"),
        ("", "10", "5", "Users × take-up"),
    ],
)
def test_a_budget_is_exact_or_says_what_is_wrong(signed_in, users, take_up, cost, shown):
    asked = {"users": users, "take_up": take_up, "unit_cost": cost}
    assert shown in signed_in("viewer").get("/budget/", asked).text
