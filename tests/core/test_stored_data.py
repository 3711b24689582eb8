from collections import Counter

from django.apps import apps

from core import stored_data

OURS = ("dashboard", "connections", "leaderboard", "tags", "jobs", "accounts", "core")


def test_every_model_belongs_to_exactly_one_kind():
    claimed = Counter(
        m for kind in stored_data.kinds() for m in (*kind.backed_up, *kind.not_backed_up)
    )
    models = (m for app in OURS for m in apps.get_app_config(app).get_models())
    assert claimed == Counter(model for model in models if not model._meta.proxy)


def test_no_two_kinds_word_the_same_action():
    actions = Counter(action for kind in stored_data.kinds() for action in kind.history)
    assert set(actions.values()) == {1}
