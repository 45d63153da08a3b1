"""Patterns for the lines that open a chapter, in English, Spanish and Chinese."""

import re

from services.text.headings import IN_WORDS

_WORDS = rf"(?i:(?:the\s)?{IN_WORDS}(?:(?:[\s-]|\s(?:y|and)\s){IN_WORDS})*)\b"
_COUNT = rf"(?:\d+|[IVXLCDM]+\b|[ivxlc]+\b|{_WORDS})"
_HAN_COUNT = r"[〇○零一二三四五六七八九十廿卅百千两兩壹贰貳叁參肆伍陆陸柒捌玖拾佰\d]+"
_THEN_A_TITLE = r"(?=\s*(?:[.:—–-]|$)|\s+[^a-z\s,;])"
_THEN_A_HAN_TITLE = r"(?=[\s：:、.．·】—-]|$)"

CHAPTER_HEADING = re.compile(
    rf"(?i:chapter|cap[ií]tulo|cap\.)\s*{_COUNT}{_THEN_A_TITLE}"
    rf"|(?i:part|book|volume|parte|libro|tomo)\s+{_COUNT}(?=\s*(?:[.:—–-]|$)|\s+[A-Z]\w)"
    rf"|{_WORDS}\s+(?i:parte|part)(?=\s*(?:[.:—–-]|$))"
    rf"|第\s*{_HAN_COUNT}\s*[章回节節卷部篇集幕话話]{_THEN_A_HAN_TITLE}|卷{_HAN_COUNT}{_THEN_A_HAN_TITLE}"
    rf"|第{_HAN_COUNT}(?:章(?![节節里裡中的])|回(?![合里裡中的]))(?=[^。，！？]{{1,30}}$)"
)
OUTSIDE_THE_CHAPTERS = re.compile(
    r"(?i:prologue|epilogue|interlude|afterword|pr[oó]logo|ep[ií]logo|interludio)(?=\.?$|\s*[:—–])"
    r"|(?:楔子|引子|序章|序幕|序言|终章|終章|尾[声聲]|后记|後記|外[传傳]"
    rf"|番外篇?\s*[（(]?(?:之?{_HAN_COUNT})?[）)]?){_THEN_A_HAN_TITLE}"
)
LONE_NUMERAL = re.compile(
    r"[-—–（(]?\s*([IVXLC]{1,8}|\d{1,3}|[一二三四五六七八九十]{1,3}"
    rf"|(?=[A-ZÚ]){_WORDS}(?=$))\s*[-—–.）)、]?$"
)
NUMBER_AND_TITLE = re.compile(
    r"(\d{1,4}|[IVXLC]{1,8}|[一二三四五六七八九十]{1,3})(?:\s*[、．：]\s*|[.:)]?\s+(?:[-—–]\s+)?)"
    r"(?![a-z\d\s]).*[^.,;:。，；：]"
)
