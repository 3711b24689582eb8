def furnish(users: int) -> None:
    """Add the demo room, whose viewers are among users 1 to `users`."""
