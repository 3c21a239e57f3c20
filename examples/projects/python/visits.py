import humanize  # type: ignore[import]


def visits(count: int) -> str:
    return f"Seen {humanize.intcomma(count)} times"
