"""What a column's name says about whether it holds user IDs."""

import re
from enum import IntEnum

from tags.query.names import name_key

_WHO = "user|customer|cust|member|client|account|subscriber|contact|player|用户|会员|客户"
_HASH = "hash(ed|es)?|md5|sha(1|256|512)"


class Rank(IntEnum):
    NONE = 0
    PEOPLE = 1  # "Members" may head a list, but is as often a title.
    HANDLE = 2  # "email" heads a list, but beside other columns may be just a fact about the user.
    ID = 3


_NAMES = {
    Rank.ID: re.compile(
        f"({_WHO})?(u?ids?|uuid|guid)|({_WHO})(no|number|编号|号)|(open|union|external|distinct)id"
    ),
    Rank.HANDLE: re.compile(
        f"({_HASH})?({_WHO})?(e?mails?(address(es)?)?|(phone|mobile|tel|telephone)(s|numbers?)?)"
        rf"(\d|{_HASH})?|{_HASH}|({_WHO}|full|nick)?names?|login|identifier|idfa|gaid|imei|oaid"
        f"|(手机号?码?|电话(号码)?|(电子)?邮箱)({_HASH})?|用户名|姓名|账号|编号"
    ),
    Rank.PEOPLE: re.compile(f"({_WHO})s?"),
}


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name_key(name))


def rank(name: str) -> Rank:
    letters = squeezed(name)
    return next((rank for rank, names in _NAMES.items() if names.fullmatch(letters)), Rank.NONE)
