from django.dispatch import Signal

erased = Signal()  # Sent with `ids`, inside the transaction that erases them.
