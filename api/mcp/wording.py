"""A refusal for an assistant: with the tools' names for arguments, and the tool to call next."""

from pydantic.alias_generators import to_snake

from services.commits.conflicts import MergeConflict
from services.errors import Refusal
from services.messages import Voice
from services.reasons import Reason

NEXT_STEPS = {
    Reason.NO_SUCH_BOOK: "list_books gives the tokens.",
    Reason.NO_SUCH_TEAM: "list_books gives the tokens.",
    Reason.NO_FILE_AT_PATH: "get_book_structure lists the files.",
    Reason.NO_SUCH_NAME: "get_writing_stats lists and suggests names, and put_synopses adds them.",
    Reason.NO_SUCH_SCENE: "read_passage, without scene, says which.",
    Reason.SCENE_DELETED: "get_scenes gives the scenes as they are now.",
    Reason.PATH_TAKEN: "To replace a file, use write_file.",
    Reason.FILE_CHANGED: "read_file gives the text and a new base_commit.",
    Reason.BASE_NEEDED: "read_file gives the text and its base_commit.",
    Reason.FILE_NOT_READ_WHOLE: "read_file gives each page, and edit_file changes a part.",
    Reason.MERGE_CONFLICT: "read_file gives the text and a new base_commit.",
    Reason.TOO_FEW_CREDITS: "That is search_content.",
    Reason.WEEKLY_CAP_REACHED: "That is search_content.",
    Reason.MODEL_UNAVAILABLE: "search_content works meanwhile.",
    Reason.MODEL_MISMATCH: "search_content works meanwhile.",
}
MOST_CLASHES = 10
OUR_NAMES = {"after": "cursor"}


class ToolVoice(Voice):
    def __getitem__(self, argument: str) -> str:
        return OUR_NAMES.get(argument) or to_snake(argument)


def explained(refusal: Refusal) -> str:
    said = ToolVoice().say(refusal.why, refusal.field)
    lines = [f"{said} {NEXT_STEPS.get(refusal.why.reason, '')}".strip()]
    for path, clashes in refusal.clashes.items() if isinstance(refusal, MergeConflict) else ():
        for paragraph, *texts in clashes[:MOST_CLASHES]:
            base, theirs, yours = (text or "(deleted)" for text in texts)
            lines.append(f"{path} §{paragraph}\n  Was: {base}\n  Now: {theirs}\n  Yours: {yours}")
    return "\n".join(lines)
