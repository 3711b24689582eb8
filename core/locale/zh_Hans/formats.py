"""Django's Chinese formats leave large numbers unbroken, and counts need their separators."""

THOUSAND_SEPARATOR = ","
NUMBER_GROUPING = 3
