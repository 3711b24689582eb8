from django.urls import path

from config.accounts.views import accounts, audit, tokens

urlpatterns = [
    path("accounts/", accounts.account_list, name="accounts"),
    path("accounts/new/", accounts.add, name="add-account"),
    path("accounts/<int:pk>/role/", accounts.change, name="change-account"),
    path("accounts/<int:pk>/deactivate/", accounts.deactivate, name="deactivate-account"),
    path("accounts/<int:pk>/password/", accounts.reset_password, name="reset-password"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/new/", tokens.create, name="new-token"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="revoke-token"),
    path("audit/", audit.audit_log, name="audit"),
]
