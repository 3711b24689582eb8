from django.urls import path, register_converter

from leaderboard.across.scopes import Ranks
from leaderboard.views import actions, period_actions, periods, rooms, screens


class RanksConverter:
    regex = "|".join(Ranks)

    def to_python(self, value: str) -> Ranks:
        return Ranks(value)

    def to_url(self, value: Ranks) -> str:
        return str(value)


register_converter(RanksConverter, "ranks")

urlpatterns = [
    path("rooms/", rooms.room_list, name="rooms"),
    path("rooms/<int:pk>/", rooms.room_page, name="room"),
    path("rooms/<int:pk>/news/", rooms.room_news, name="room-news"),
    path("rooms/<int:pk>/viewers/<int:standing>/gifts/", actions.gifts, name="room-gifts"),
    path("rooms/<int:pk>/viewers/<int:standing>/hide/", actions.hide, name="room-hide"),
    path("rooms/<int:pk>/hidden/", actions.hidden, name="room-hidden"),
    path("rooms/<int:pk>/finalise/", actions.finalise, name="room-finalise"),
    path("rooms/<int:pk>/timeout/", actions.timeout, name="room-timeout"),
    path("rooms/<int:pk>/tag/", actions.tag, name="room-tag"),
    path("rooms/<int:pk>/export/", actions.export, name="room-export"),
    path("rooms/<int:pk>/share/", actions.share, name="room-share"),
    path("rooms/<int:pk>/play/", actions.play, name="room-play"),
    path("rooms/<int:pk>/host/", actions.host, name="room-host"),
    path("rooms/<int:pk>/delete/", actions.delete, name="room-delete"),
    path("boards/", periods.board_page, name="boards"),
    path("boards/<ranks:ranks>/", periods.board_page, name="board"),
    path("boards/<ranks:ranks>/news/", periods.board_news, name="board-news"),
    path("boards/<ranks:ranks>/export/", period_actions.export, name="board-export"),
    path("boards/<ranks:ranks>/finalise/", period_actions.finalise, name="board-finalise"),
    path("boards/<ranks:ranks>/share/", period_actions.share, name="board-share"),
    path("boards/givers/tag/", period_actions.tag, name="board-tag"),
    path("boards/hosts/file/", period_actions.hosts_file, name="hosts-file"),
    path("screen/<str:secret>/", screens.screen, name="room-screen"),
]
