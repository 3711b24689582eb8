from django.dispatch import Signal

# Sent with `ids`, inside the transaction that erases them. A receiver adds to the set `hash_tags`
# those of the Redis keys in which it may have a copy of them.
erased = Signal()
