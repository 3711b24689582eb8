from django.urls import path
from django.views.generic import RedirectView

urlpatterns = [path("rooms/", RedirectView.as_view(url="/"), name="rooms")]
