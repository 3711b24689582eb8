from django.urls import path

from connections.models import Delivery, Source
from connections.views import connections, deliveries, runs, sources

urlpatterns = [
    path("manage/connections/", connections.listing, name="connections"),
    path("manage/connections/new/", connections.edit, name="new-connection"),
    path("manage/connections/<int:pk>/edit/", connections.edit, name="edit-connection"),
    path("manage/connections/<int:pk>/test/", connections.test, name="test-connection"),
    path("manage/connections/<int:pk>/delete/", connections.delete, name="delete-connection"),
    path("manage/channels/new/", connections.edit_channel, name="new-channel"),
    path("manage/channels/<int:pk>/", connections.edit_channel, name="edit-channel"),
    path("sources/", sources.listing, name="sources"),
    path("sources/new/", sources.edit, name="new-source"),
    path("sources/<int:pk>/", sources.show, name="source"),
    path("sources/<int:pk>/edit/", sources.edit, name="edit-source"),
    path("sources/<int:pk>/options/", sources.choose_options, name="source-options"),
    path("sources/<int:pk>/reset/", sources.reset, name="reset-source"),
    path("sources/<int:pk>/delete/", sources.delete, name="delete-source"),
    path("sources/<int:pk>/runs/", runs.of_source, {"model": Source}, name="source-runs"),
    path("deliveries/", deliveries.listing, name="deliveries"),
    path("deliveries/new/", deliveries.edit, name="new-delivery"),
    path("deliveries/<int:pk>/", deliveries.show, name="delivery"),
    path("deliveries/<int:pk>/edit/", deliveries.edit, name="edit-delivery"),
    path("deliveries/<int:pk>/preview/", deliveries.preview, name="delivery-preview"),
    path("deliveries/<int:pk>/result/", deliveries.result, name="delivery-result"),
    path("deliveries/<int:pk>/why/", deliveries.why, name="delivery-why"),
    path("deliveries/<int:pk>/delete/", deliveries.delete, name="delete-delivery"),
    path("deliveries/<int:pk>/runs/", runs.of_delivery, {"model": Delivery}, name="delivery-runs"),
    path("segments/<int:pk>/deliveries/", deliveries.fates, name="segment-fates"),
    path("schedule/", runs.next_times, name="schedule"),
]
