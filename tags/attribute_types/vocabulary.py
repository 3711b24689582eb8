"""Words with a known meaning: yes and no, and the names of postal codes and phone numbers.

Such codes are written in digits, but are not numbers.
"""

import re

from tags.query.names import name_key

_ANSWERS = [("yes", "no"), ("y", "n"), ("true", "false"), ("1", "0"), ("1.0", "0.0"), ("是", "否")]
# Alone, one of these may mean something else: `f` is also female, and `ja` Japanese.
PAIRED_ANSWERS = [
    *(("t", "f"), ("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso"), ("ja", "nein")),
    *(("oui", "non"), ("да", "нет"), ("истина", "ложь"), ("真", "假")),
]

_POSTAL = (
    r"zip\d?|(zip|post|postal|pin|area|dial|dialing|eir) ?codes?|postal|plz|postleitzahl|npa|cep"
    r"|code ?postal|c[oó]digo ?postal|codice ?postale|post ?n(umme)?r|postinumero|kod pocztowy"
    r"|ps[cč]|posta kodu|kode ?pos|(почтовый )?индекс"
)
_PHONE = (
    r"\w*phones?(no|num|number)?|mob|mobile(no|num|number)?|cell|tel(no|nr)?|fax|msisdn|whatsapp"
    r"|landline|gsm|t[eé]l|t[eé]l[eé]phone|portable|tel[eé]fon\w*|telefoon\w*|puhelin\w*|handy"
    r"|(handy|mobil|ruf|fax)n(umme)?r|mobil|mobiel|m[oó]vil|celular|cellulare|telem[oó]vel"
    r"|телефон\w*|тел|contact (no|num|number)"
)
WHICH = (
    r"\d+|no|nr|num|number|nummer|code|value|e164|raw|ext|home|work|office|business|primary"
    r"|secondary|main|alt|other|billing|shipping|delivery|contact|customer|client|cliente|kunde"
    r"|day|evening|personal|private?|fixe|fijo|casa"
)
_POSTAL_NAME = re.compile(
    rf"(.* )?({_POSTAL})\d*( ({WHICH}))*|cap|cp"
    r"|.*(邮编|郵編|邮政编码|郵遞區號|区号|郵便番号|우편 ?번호) ?\d*"
)
_PHONE_NAME = re.compile(
    rf"(.* )?({_PHONE})\d*( ({WHICH}))*|.*((电话|電話|手机|手機|座机|传真|携帯)"
    r"(号码?|號碼?|番号)?|联系方式|(전화|휴대폰|핸드폰)( ?번호)?|연락처) ?\d*"
)
_IDENTIFIER_NAME = re.compile(
    r"(.* )?(id|sku|ean|upc|gtin|isbn|barcode"
    r"|(stock|product|item|article|invoice|coupon|promo|voucher|tracking) ?(code|no|nr|number))"
    r"|.*([一-鿿]id|编号|单号|编码|货号|条码)"
)
_MEASURE = re.compile(
    r"\b(total|sum|avg|count|number of|per|by|on|via|days|minutes|calls|sessions|visits|orders"
    r"|spend|revenue)\b|iphone|headphone|smartphone"
)


def answers(pairs: list[tuple[str, str]]) -> dict[str, bool]:
    """Whether each word says yes: the plain words, and those of these pairs. In lower case."""
    return {word: word == yes for yes, no in _ANSWERS + pairs for word in (yes, no)}


def is_code_name(name: str) -> bool:
    """True of `zip`, `billingPostcode` and `phone_home`, but not of `phone_calls`."""
    return is_like(name, _POSTAL_NAME) or is_phone_name(name)


def is_code_property(name: str) -> bool:
    """Also true of `order_id` and `StockCode`, whose next value may well have a letter."""
    return is_like(name, _IDENTIFIER_NAME) or is_code_name(name)


def is_phone_name(name: str) -> bool:
    return is_like(name, _PHONE_NAME)


def is_like(name: str, pattern: re.Pattern[str]) -> bool:
    """Whether its words match, and do not name a measure such as `orders_by_phone`."""
    return bool(pattern.fullmatch(words(name))) and not _MEASURE.search(words(name))


def words(name: str) -> str:
    """`billingPostcode` and `Billing_postcode` are both `billing postcode`."""
    return name_key(re.sub(r"(?<=[a-z]{2})(?=[A-Z])|[\W_]+", " ", name))
