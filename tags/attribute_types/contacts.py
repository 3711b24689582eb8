"""Contact fields: whether a name or some values say e-mail, phone, a person's name or an address.

Such a field is kept as private text, however few values it has.
"""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import islice

from tags.attribute_types import vocabulary
from tags.query.names import name_key


class Contact(StrEnum):
    EMAIL = "email"
    PHONE = "phone"
    NAME = "name"
    ADDRESS = "address"


SAMPLE = 1000  # No more values than this are looked at.

_PERSON = (
    r"customer|cust|client|contact|user|member|person|people|subscriber|recipient|receiver|sender"
    r"|buyer|payer|guest|passenger|patient|student|employee|donor|applicant|attendee|player|lead"
    r"|parent|child|father|mother|spouse|guardian|owner|(account ?|card ?|policy ?)?holder|billing"
    r"|shipping|(bill|ship) ?to|delivery|emergency|primary|legal|real|preferred|display|screen"
    r"|your|full|complete"
)
_AFTER = rf"\d*( ({vocabulary.WHICH}))*"
_NAMES = {
    Contact.EMAIL: re.compile(
        r"(.* )?(\w*e ?mails?|mail|courriel|correo( electr[oó]nico)?|correio( eletr[oô]nico)?"
        r"|posta elettronica|e ?posta?|s[aä]hk[oö]posti|(электронная |эл )?почта)"
        rf"( ?(addr|address|addresses|adresse|adres|id))?{_AFTER}"
        r"|.*(邮箱|郵箱|邮件|郵件|电邮|電郵|信箱|メール|이메일)(地址|アドレス| ?주소)? ?\d*"
    ),
    Contact.NAME: re.compile(
        rf"(({_PERSON}) ?)*name\d*( ({vocabulary.WHICH}|first|last|middle|full|given|family))*"
        r"|(.* )?((first|last|middle|given|family|maiden|sur|fore|nick) ?names?|[flm]name"
        r"|(vor|nach|familien|kunden)name|pr[eé]nom|nom de famille|apellidos?|cognome|sobrenome"
        r"|(voor|achter)naam|(f[oö]r|efter|etter)na[mv]n|(etu|suku)nimi|imi[eę]|nazwisko"
        rf"|p[rř][ií]jmen[ií]|soyad[iı]?|фамилия|отчество|фио){_AFTER}"
        r"|first|last|contact person|ansprechpartner|naam|na[mv]n|nimi|jm[eé]no|isim|имя"
        r"|(nom|nombres?|nome|nama)( (complet|completo|lengkap|(du |del |do |de )?cliente?))?"
        r"|.*(姓名|昵称|暱稱|联系人|聯絡人|收件人|收货人|氏名|名前|성명) ?\d*"
        r"|(客户|用户|会员|顾客)(名|名字|名称)|姓|名|姓氏|名字|이름"
    ),
    Contact.ADDRESS: re.compile(
        r"(.* )?(\w*address(es)?|addr|street( ?name)?|\w*adresse|\w*adres|anschrift|strasse|straat"
        r"|rue|calle|direcci[oó]n|domicilio|indirizzo|endere[cç]o|morada|osoite|ulica|alamat"
        rf"|адрес|улица)( ?(line|zeile|full))?{_AFTER}"
        r"|.*(地址|住址|住所|주소) ?\d*|街道"
    ),
}
# These also name a device, or a group in a test.
_VAGUE_PHONE = re.compile(r"(.* )?(mob|mobile?|mobiel|m[oó]vil|cell|celular|portable|handy|gsm)")

# The patterns of values are in lower case, as keys are.
_VALUES = {
    Contact.EMAIL: re.compile(r"[^\s@/]@[\w-]+(\.[\w-]+)*\.[^\W\d]{2}"),
    Contact.PHONE: re.compile(
        r"^(\+[1-9]([ ().-]{0,2}\d){7,14}|(1[ .-]?)?(\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}"
        r"|\(0\d{1,4}\) ?\d{3,4}[ -]?\d{3,4}|0\d{1,4}[ -]\d{3,4}[ -]?\d{4}|0\d{4} \d{6}"
        r"|0\d([ .]\d\d){4}|1[3-9]\d[ -]?\d{4}[ -]?\d{4})( ?(x|ext\.?) ?\d+)?$"
    ),
    Contact.ADDRESS: re.compile(
        r"\b\d+[a-z]?,? (\S+ ){1,4}(street|st|road|rd|avenue|ave|boulevard|blvd|lane|ln|drive|dr"
        r"|court|ct|place|terrace|way|square|highway|hwy|parkway|crescent)\b"
        r"|^\d+,? (rue|avenue|boulevard|chemin) |^(calle|avenida|rua|viale|piazza) .*\d"
        r"|(strasse|str\.|weg|gasse|platz|allee|straat|laan|gatan) \d|\bp\.? ?o\.? box \d"
        r"|[路街道巷弄]\d+[号號]|\d丁目"
    ),
}
_TITLED = re.compile(r"(^|, )(mr|mrs|ms|miss|dr|herr|frau|mme)\.? \w|.(先生|女士|小姐)$")
_FULL_NAME = re.compile(r"[^\W\d]+([ ,.'’-]+[^\W\d]+){1,3}\.?")
_COMMON_NAMES = re.compile(
    r"\b(james|john|robert|michael|william|david|richard|joseph|thomas|charles|daniel|matthew|mark"
    r"|paul|peter|andrew|chris|brian|kevin|eric|tom|bob|alex|sam|ben|jack|mary|patricia|jennifer"
    r"|linda|elizabeth|susan|jessica|sarah?|karen|lisa|nancy|emily|emma|ann[ae]?|alice|jane|laura"
    r"|julia|mari[ae]|sophie|carlos|juan|luis|hans|jean|pierre|mohammed|ahmed|ali|smith|johnson"
    r"|williams|jones|miller|davis|wilson|taylor|anderson|moore|lee|garcia|martinez|rodriguez|lopez"
    r"|silva|müller|schmidt|rossi|wang|li|zhang|liu|chen|wu|kim|nguyen|singh|kumar|patel|khan)\b"
)
_CHINESE_NAME = re.compile(
    "[王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈"
    "姚卢姜崔钟谭陆汪范廖贾夏韦傅方邹孟熊秦邱江尹薛段雷侯陶贺顾毛郝龚邵钱張劉陳楊黃趙吳孫]"
    "[\u4e00-\u9fff]?(?![省市区县镇州级卡])[\u4e00-\u9fff]"
)
_FEWEST_NAMES = 5  # Fewer values may look like people's names by chance.


def is_contact_field(name: str, values: Iterable[str] = ()) -> bool:
    return kind_of(name, values) is not None


def kind_of(name: str, values: Iterable[str] = ()) -> Contact | None:
    """`values` are some of the field's, if any are known.

    `email` and `姓名` are contact fields by name, and `login` is one if it holds e-mail addresses.
    `email_domain` and `product_name` are none, nor is a `phone` that holds yes and no.
    """
    keys = [*dict.fromkeys(filter(None, map(name_key, islice(values, SAMPLE))))]
    return _by_values(keys) or _by_name(vocabulary.words(name), keys)


def _by_name(words: str, keys: Sequence[str]) -> Contact | None:
    if vocabulary.is_phone_name(words):
        digits = not keys or any(re.search(r"\d{3}", key) for key in keys)
        found = Contact.PHONE if digits or not _VAGUE_PHONE.fullmatch(words) else None
    else:
        found = next((kind for kind in _NAMES if vocabulary.is_like(words, _NAMES[kind])), None)
    answers = vocabulary.answers(vocabulary.PAIRED_ANSWERS)
    if found != Contact.NAME and 2 * sum(key in answers for key in keys) > len(keys):
        return None
    return found


def _by_values(keys: Sequence[str]) -> Contact | None:
    def share(matches: Iterable[object]) -> float:
        return sum(map(bool, matches)) / max(len(keys), 1)

    for kind, pattern in _VALUES.items():
        if share(map(pattern.search, keys)) >= 0.5:
            return kind
    if len(keys) >= _FEWEST_NAMES and (
        share(map(_TITLED.search, keys)) >= 0.5
        or share(map(_CHINESE_NAME.fullmatch, keys)) >= 0.7
        or (
            share(map(_FULL_NAME.fullmatch, keys)) >= 0.9
            and share(map(_COMMON_NAMES.search, keys)) >= 0.2
        )
    ):
        return Contact.NAME
    return None
