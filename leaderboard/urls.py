from django.urls import path

from leaderboard.views import actions, rooms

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
    path("screen/<str:secret>/", rooms.screen, name="room-screen"),
]
