from django.urls import path

from accounts import views

urlpatterns = [
    path("accounts/", views.account_list, name="accounts"),
    path("accounts/new/", views.add_account, name="add-account"),
    path("accounts/<int:pk>/role/", views.change_role, name="change-account"),
    path("accounts/<int:pk>/deactivate/", views.deactivate, name="deactivate-account"),
    path("accounts/<int:pk>/password/", views.reset_password, name="reset-password"),
    path("tokens/", views.token_list, name="tokens"),
    path("tokens/new/", views.new_token, name="new-token"),
    path("tokens/<int:pk>/revoke/", views.revoke, name="revoke-token"),
    path("audit/", views.audit_log, name="audit"),
]
