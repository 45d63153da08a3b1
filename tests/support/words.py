import secrets


def fresh_word():
    """One that no other test has sent to the model."""
    return f"w{secrets.token_hex(6)}"


def lines(count, word):
    """That many paragraphs, all different."""
    return "\n\n".join(f"{word} {number}" for number in range(count))
