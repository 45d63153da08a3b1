"""Chooses English, Spanish or Chinese from an Accept-Language header."""

import re

from services.jobs import LANGUAGES

PREFERENCE = re.compile(r"(?:^|,)\s*([a-z]+)[\w-]*\s*(?:;\s*q=([01](?:\.\d*)?))?")


def preferred_language(accept_language: str) -> str:
    weighed = (
        (float(weight or 1), language)
        for language, weight in PREFERENCE.findall(accept_language.lower())
        if language in LANGUAGES and float(weight or 1) > 0
    )
    return max(weighed, key=lambda one: one[0], default=(0, LANGUAGES[0]))[1]
