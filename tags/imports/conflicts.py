"""Setting aside, as bad rows, the rows in which one user has different values.

They show only once every row has been read, so a file that has some is read again.
"""

from collections.abc import Callable
from copy import deepcopy

from tags.imports.incomplete import Incomplete
from tags.imports.kinds.base import Column, Setting
from tags.store.drafts import Draft


def setting_aside(setting: Setting, read: Callable[[Setting], Draft]) -> Draft:
    if not setting.options.skip_bad_rows:
        return read(setting)
    unread, incomplete = deepcopy(vars(setting.report)), Incomplete()
    while True:
        found = list[Column]()
        draft = read(setting._replace(conflicts=found, incomplete=incomplete))
        if not (incomplete.grew() or found):
            return draft
        del draft
        vars(setting.report).update(deepcopy(unread))
        setting = setting._replace(set_aside=[*setting.set_aside, *found])
