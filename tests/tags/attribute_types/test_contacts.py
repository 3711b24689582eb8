import pytest

from tags.attribute_types.contacts import Contact, is_contact_field, kind_of

NAMES = {
    Contact.EMAIL: "email|E-mail Address|EmailAddress|work_email|email2|mail|Courriel"
    "|邮箱|电子邮件地址",
    Contact.PHONE: "phone|mobile|Phone Number|tel_home|Telefon|手机号|联系电话",
    Contact.NAME: "name|first_name|LastName|Surname|Full Name|Customer Name|username"
    "|billing_first_name|Vorname|Prénom|nombre|Фамилия|姓名|收货人",
    Contact.ADDRESS: "address|street|address_line_1|addr2|Shipping Address|Straße|收货地址|Адрес",
    None: "city|zip|product_name|plan name|company name|file_name|email_opt_in|email_domain"
    "|emails_sent|phone_calls|PhoneService|orders_by_email|address_type|contact|城市|商品名称",
}


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for kind, names in NAMES.items() for name in names.split("|")]
)
def test_a_name_says_what_a_field_holds(name: str, kind: Contact | None) -> None:
    assert kind_of(name) == kind


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ("Ann@Example.com|Bo <bo@example.org>|none", Contact.EMAIL),
        ("+44 7700 900123|(415) 555-0100|415.555.0101|138 0013 8000|020 7946 0018", Contact.PHONE),
        ("12 Main Street|Hauptstraße 5|朝阳区建国路88号|3 rue de Rivoli", Contact.ADDRESS),
        ("Ann Li|Bo Wu|John O'Neil|Keisha Okafor|Smith, Jo", Contact.NAME),
        ("王伟|李娜|张秀英|刘洋|欧阳修", Contact.NAME),
        ("email|phone|post", None),
        ("example.com|example.org", None),
        ("New York|San Jose|St. Paul|Los Angeles|Hong Kong|Cape Town|Buenos Aires", None),
        ("郑州|苏州|杭州|唐山|北京", None),
        ("2024-01-02|01-02-2024|192.168.100.1001|12345-6789|+1|100-200", None),
        ("", None),
    ],
)
def test_values_say_what_a_field_holds(values: str, kind: Contact | None) -> None:
    assert kind_of("x", values.split("|")) == kind


def test_values_can_show_that_a_name_means_something_else() -> None:
    assert not is_contact_field("phone", ["Yes", "No", "No phone service"])
    assert not is_contact_field("mobile", ["iOS", "Android"])
    assert is_contact_field("phone", ["unknown"])
    assert is_contact_field("surname", ["No"])
