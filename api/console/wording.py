"""Every reason, in words for someone who sees a form and not an API."""

from api.console.language import N_
from services.reasons import Reason

WORDING = {
    **dict.fromkeys(
        [
            Reason.TOKEN_MISSING,
            Reason.TOKEN_INVALID,
            Reason.TOKEN_JUST_REVOKED,
            Reason.ANONYMOUS_BODY_TOO_LARGE,
        ],
        N_("Your session has ended. Sign in again."),
    ),
    Reason.WRONG_CREDENTIALS: N_("The email address or the password is wrong."),
    Reason.WRONG_CURRENT_PASSWORD: N_("The current password is wrong."),
    Reason.PASSWORD_LENGTH: N_(
        "A password needs at least {shortest} characters, and {longest} at most."
    ),
    Reason.SIGN_UP_CLOSED: N_("Sign-up is closed on this server. Ask a team for an invitation."),
    Reason.LINK_SPENT: N_("This link has been used, or has expired."),
    **dict.fromkeys(
        [Reason.ACCOUNT_EXISTS, Reason.USER_EXISTS],
        N_("That address already has an account. Sign in with it."),
    ),
    Reason.NO_SUCH_ACCOUNT: N_("{email} has no account."),
    Reason.NOT_AN_EMAIL: N_("Write an email address, such as name@example.org."),
    **dict.fromkeys(
        [Reason.TOO_MANY_WRONG_PASSWORDS, Reason.TOO_MANY_SIGN_INS],
        N_("There have been too many attempts. Try again in {seconds} s."),
    ),
    **dict.fromkeys(
        [Reason.TOO_MANY_ANONYMOUS_REQUESTS, Reason.TOO_MANY_REQUESTS, Reason.SERVER_BUSY],
        N_("There have been too many requests. Try again in {seconds} s."),
    ),
    Reason.ROLE_TOO_LOW: N_("Your role in this team does not allow that. Ask one of its owners."),
    Reason.CONFIDENTIAL_FILE: N_(
        "This file is confidential. Only owners and admins can read or change it."
    ),
    **dict.fromkeys(
        [Reason.TOKEN_READ_ONLY, Reason.TOKEN_SCOPED, Reason.TOKEN_LIMITED_TO_BOOKS],
        N_("This session's token does not allow that. Sign in again with your password."),
    ),
    Reason.FULL_ACCESS_WITH_LIMITS: N_("A token with full access cannot be limited to some books."),
    Reason.NO_BOOKS_NAMED: N_("Choose at least one book."),
    Reason.TOO_MANY_BOOKS_NAMED: N_("Choose {limit} books at most."),
    Reason.NO_SUCH_ACCESS_TOKEN: N_("You have no such token. It may have been revoked."),
    Reason.NOT_AN_OPERATOR: N_("Only an operator grants credits. Ask one."),
    Reason.NO_SUCH_TEAM: N_("There is no such team, or you are not in it."),
    Reason.IN_NO_TEAM: N_("You are in no team. Make or join one."),
    Reason.IN_SEVERAL_TEAMS: N_("You are in several teams. Choose one."),
    Reason.TOO_MANY_TEAMS: N_("You can be in {limit} teams at most. Leave or delete one."),
    Reason.NO_SUCH_MEMBER: N_("That person is not in this team."),
    Reason.ALREADY_A_MEMBER: N_("That person is already in this team."),
    Reason.ALREADY_JOINED: N_("You are already in this team."),
    Reason.LAST_OWNER: N_(
        "This is the team's last owner. Make another one first, or delete the team."
    ),
    Reason.NEGATIVE_CAP: N_("A cap is 0 or more. Leave it empty for none."),
    Reason.NO_SUCH_INVITATION: N_("This team has no such open invitation."),
    Reason.INVITATION_SENT: N_(
        "It has already been mailed to {email}. To mail a new one, invite them again."
    ),
    Reason.NO_MAIL_FOR_INVITATIONS: N_(
        "This server sends no mail. Invite them again, and pass the link on."
    ),
    Reason.INVITATION_UNUSABLE: N_(
        "This invitation is used, revoked, expired or for another address. Ask for a new one."
    ),
    Reason.TOO_FEW_CREDITS: N_(
        "The team has too few credits. Ask an operator for more, or search for exact words, which "
        "is free."
    ),
    Reason.TOO_FEW_CREDITS_FOR_SYNOPSIS: N_(
        "The team has too few credits for a synopsis. The work goes on when an operator grants "
        "more."
    ),
    Reason.WEEKLY_CAP_REACHED: N_(
        "You have reached your weekly cap. Ask an admin to raise it, or search for exact words, "
        "which is free."
    ),
    Reason.BALANCE_TOO_LARGE: N_("A balance holds {limit} credits. Grant fewer."),
    Reason.GRANT_TOO_SMALL: N_("A grant is at least 1 credit."),
    Reason.IDEMPOTENCY_KEY_REUSED: N_(
        "This form was already sent, with other values. Check what it did before you send it again."
    ),
    Reason.NO_SUCH_BOOK: N_("There is no such book in your teams."),
    Reason.BOOK_NOT_RESTRICTED: N_(
        "Nothing was saved. To show the book only to the members ticked, also tick “Restrict”."
    ),
    **dict.fromkeys(
        [Reason.NO_SUCH_COMMIT, Reason.NO_SUCH_FILE, Reason.NO_SUCH_VERSION],
        N_("This book has no such file or version."),
    ),
    Reason.NO_FILE_AT_PATH: N_("This book has no file at that path."),
    Reason.NO_FOLDER_AT_PATH: N_("This book has no folder at {path}."),
    Reason.NO_SUCH_FOLDER: N_("No file is in the folder {folder}, so nothing was searched."),
    Reason.NO_SUCH_PARAGRAPH: N_("{path} ends at §{last}."),
    Reason.PAST_LAST_PAGE: N_("{path} ends at page {last}."),
    **dict.fromkeys(
        [Reason.BAD_PARAGRAPH_RANGE, Reason.SYNOPSIS_RANGE],
        N_("§ numbers count from 1, and the first comes before the last."),
    ),
    Reason.FILE_JUST_WITHHELD: N_("{path} has just been made confidential, or deleted."),
    Reason.FILE_ERASED: N_("{path} has been erased for good."),
    Reason.SEVERAL_FILES_HAD_PATH: N_(
        "Several files have had the path {path}. {files}Open the one to erase."
    ),
    Reason.FILE_NOW_AT: N_("One is now at {path}. "),
    Reason.FILE_DELETED_IN: N_("One was deleted in revision {number}. "),
    Reason.CONFIDENTIAL_VERSION: N_(
        "This earlier version of {path} is confidential. Only owners and admins can read it."
    ),
    Reason.CONFIDENTIAL_COPY: N_(
        "{path} has much of a confidential file's text. Leave that out, or ask an owner or admin "
        "to add it."
    ),
    Reason.SKILLS_START_CONFIDENTIAL: N_(
        "A file in a skills folder starts confidential, which takes an owner or admin. Choose "
        "another folder, or add it as a new file that is not confidential."
    ),
    Reason.TEAM_STORAGE_FULL: N_(
        "The team's text and its history would pass the limit of {limit:MB} MB. Delete a book."
    ),
    Reason.PATH_EMPTY: N_("Write a path, such as chapters/01.md."),
    **dict.fromkeys(
        [Reason.PATH_HAS_NUL, Reason.PATH_HAS_CONTROL_CHARACTER],
        N_("The path has an invisible or broken character. Type it again."),
    ),
    Reason.PATH_HAS_BACKSLASH: N_("{path} has a backslash. Separate folders with /."),
    **dict.fromkeys(
        [Reason.PATH_ABSOLUTE, Reason.PATH_HAS_DOTS],
        N_("Write {path} from the top of the book, such as chapters/01.md."),
    ),
    Reason.PATH_HAS_EMPTY_SEGMENT: N_("{path} has a / too many."),
    Reason.PATH_TOO_LONG: N_("The path that starts {path} is too long. Shorten it."),
    **dict.fromkeys([Reason.NO_CHANGES, Reason.EMPTY_CHANGE], N_("There is nothing to change.")),
    **dict.fromkeys(
        [Reason.PATH_CHANGED_TWICE, Reason.DELETED_AND_WRITTEN],
        N_("{path} would be changed in two ways at once. Choose one."),
    ),
    Reason.TOO_MANY_COMMIT_FILES: N_("One revision can change {limit} files. Do it in parts."),
    Reason.COMMIT_TOO_LARGE: N_("One revision can hold {limit:MB} MB of text. Do it in parts."),
    Reason.TOO_MANY_COMMIT_PARAGRAPHS: N_(
        "The files of one revision can have {limit} paragraphs. Do it in parts."
    ),
    **dict.fromkeys(
        [Reason.FILE_TOO_LARGE, Reason.CONVERTED_FILE_TOO_LARGE],
        N_("{path} is over the limit of {limit:MB} MB. Split it into several files."),
    ),
    **dict.fromkeys(
        [Reason.FILE_CHANGED, Reason.DRAFT_OUTDATED],
        N_("Someone has changed {path} since you opened it."),
    ),
    Reason.FILE_DELETED: N_("Someone has deleted this file since you opened it."),
    Reason.PATH_TAKEN: N_("There is already a file at that path. Choose another."),
    Reason.BOTH_FILE_AND_FOLDER: N_("{path} would be both a file and a folder. Rename one."),
    Reason.PATH_OR_FILE_TOKEN: N_("Choose a file."),
    Reason.NO_SUCH_DRAFT: N_("You have no draft of {path}."),
    Reason.OLD_STRING_EMPTY: N_("Write the text to replace."),
    Reason.OLD_STRING_NOT_FOUND: N_("{path} does not have that text. Copy it exactly."),
    **dict.fromkeys(
        [Reason.OLD_STRING_AMBIGUOUS, Reason.OLD_STRING_TWICE_IN_PARAGRAPH],
        N_("{path} has that text more than once, in {paragraphs}. Quote more of it."),
    ),
    Reason.TOO_MANY_REPLACEMENTS: N_(
        "That occurs more than {limit} times. Look for something rarer."
    ),
    **dict.fromkeys(
        [Reason.NO_SUCH_NOTE, Reason.NO_SUCH_THREAD, Reason.NO_SUCH_COMMENT],
        N_("That note or comment is no longer there."),
    ),
    Reason.NOT_THE_AUTHOR: N_("Only its author changes a note. Write one of your own."),
    **dict.fromkeys(
        [Reason.QUOTE_NOT_FOUND, Reason.QUOTE_NOT_IN_PARAGRAPH, Reason.QUOTE_NOT_AT_START],
        N_("Those words are not in this paragraph. Copy them exactly."),
    ),
    Reason.QUOTE_AMBIGUOUS: N_("The file has those words {count} times. Quote more."),
    Reason.QUOTE_REMOVED: N_("The quoted text has since been removed. Read it again."),
    Reason.NO_SUCH_SCENE: N_(
        "No scene has that paragraph: it is not in the last revision, or its file is confidential."
    ),
    Reason.NO_SUCH_SYNOPSIS: N_("This book has no such synopsis. It may have been replaced."),
    Reason.SYNOPSIS_BLANK: N_("The synopsis of {scene} is blank."),
    Reason.SYNOPSIS_TOO_LONG: N_(
        "The synopsis of {scene} has {amount} characters, and the limit is {limit}. Shorten it."
    ),
    Reason.SYNOPSIS_COUNT: N_("Save from 1 to {limit} synopses at a time."),
    Reason.SYNOPSES_OVERLAP: N_("{scene} overlaps {other}. A paragraph has one synopsis."),
    Reason.SYNOPSIS_OF_CONFIDENTIAL_FILE: N_(
        "{path} is confidential, so it is not searched and has no scenes."
    ),
    Reason.SYNOPSIS_PAST_END: N_("{scene} is past the end of the file, at §{last}."),
    Reason.SCENE_DELETED: N_("{scene} has been deleted since you opened this."),
    **dict.fromkeys(
        [Reason.SYNOPSIS_CHANGED, Reason.SYNOPSIS_NEEDS_BASE],
        N_("Someone has written a synopsis there since you opened this."),
    ),
    Reason.NO_CHAT_MODEL: N_(
        "This server has no chat model. Write the synopses yourself, or have an assistant write "
        "them."
    ),
    Reason.CHAT_MODEL_FAILS: N_(
        "It is failing, and nothing is charged for that. Tell the server's operator."
    ),
    Reason.ANSWERS_NEED_A_CHAT_MODEL: N_(
        "For answers with their sources, this server's operator can add a chat model with "
        "PASAJE_CHAT_URL."
    ),
    Reason.ANSWERS_OFF: N_("Answers are off for this team. An owner or admin can turn them on."),
    Reason.ANSWER_FAILED: N_(
        "The chat model gave no answer, and nothing was charged. Try again, or search by meaning."
    ),
    Reason.ANSWER_UNSUPPORTED: N_(
        "The chat model's quotes are not in the book, so its answer was thrown away. Nothing was "
        "charged. Try again, or search by meaning."
    ),
    Reason.CHAT_WINDOW_TOO_SMALL: N_(
        "The chat model cannot read this much at once, and nothing was charged. Tell the server's "
        "operator."
    ),
    Reason.TEXT_KEEPS_CHANGING: N_(
        "The text changed while the chat model was reading it, and nothing was charged. Ask again."
    ),
    Reason.NO_SUCH_QUESTION: N_("That question is no longer kept."),
    Reason.NEEDS_A_BOOK: N_("Choose one book for that."),
    Reason.RANGE_REVERSED: N_("The first file comes after the last. Swap them."),
    Reason.SCENES_CHANGED: N_("The book has changed since the first page. Search again."),
    Reason.NAME_AND_HISTORY: N_(
        "Rewritten and deleted text has no scenes. Leave out either that or the name."
    ),
    Reason.MENTIONS_AND_MATCHING: N_(
        "Mentions go by how the book keeps the name. Untick them to use the other options."
    ),
    Reason.TOO_MANY_WORDS: N_("That is over {limit} words. Use fewer."),
    Reason.NO_SUCH_NAME: N_("This book keeps no name “{name}”. Add it under Names."),
    Reason.SYNOPSES_OR_NAMES: N_("Send either synopses or names."),
    Reason.NAME_CHANGED: N_(
        "Someone has changed or removed this name since you opened it. Look at it again before "
        "you save."
    ),
    Reason.NAME_TAKEN: N_("“{phrase}” is already a name of {name}. Remove it there first."),
    Reason.NAME_EXCLUDES_ITSELF: N_("“{phrase}” is given both as a name and as something else."),
    Reason.NAME_HAS_NO_LETTER: N_("“{phrase}” has no letter or digit, so it cannot be a name."),
    Reason.TOO_MANY_NAMES: N_("A book keeps {limit} names at most."),
    Reason.TWO_REPLACEMENTS: N_("“{phrase}” is given two different replacements. Keep one."),
    Reason.NO_SUCH_REPLACEMENT: N_(
        "The book has changed where you ticked, so nothing was replaced. Start the preview again."
    ),
    Reason.NOT_INDEXED: N_(
        "That paragraph is not in the index: it is empty, confidential, gone or still being "
        "indexed."
    ),
    Reason.TOO_MUCH_FOR_ECHOES: N_(
        "That is too much text to compare at once. Choose a range of files."
    ),
    Reason.NAMES_PUT_BACK: N_("Names put back: {count} of {total}."),
    Reason.NAME_LEFT_OUT: N_("{name} was left out. {why}"),
    Reason.SCENE_MAY_GROW: N_(
        "A file's last few lines wait until there are more, or the book has rested for an hour."
    ),
    Reason.BOOK_OR_TEAM: N_("Choose a book, or the whole team."),
    Reason.BEFORE_PATH_NEEDS_BOOK: N_("Choose a book, to search before one of its files."),
    **dict.fromkeys([Reason.QUERY_BLANK, Reason.BLANK], N_("Write something here.")),
    **dict.fromkeys(
        [Reason.QUERY_TOO_LONG, Reason.TOO_LONG],
        N_("This is over {limit} characters long. Shorten it."),
    ),
    Reason.TOO_MANY_ALTERNATIVES: N_("Give {limit} such phrases at most."),
    Reason.EXPORT_TOO_LARGE: N_(
        "The book is too large to make into one .{type}. Export it as a zip."
    ),
    Reason.UNKNOWN_EXPORT_FORMAT: N_("A book is exported as zip, docx or epub."),
    Reason.TOO_MANY_REPHRASINGS: N_("A search takes {limit} other wordings at most."),
    Reason.SEARCH_TOO_SLOW: N_("Searching for this took too long. Try a more distinctive phrase."),
    Reason.EXACT_AND_INEXACT: N_(
        "A search for these very characters cannot also ignore accents or allow a slip. Choose one."
    ),
    Reason.MODEL_UNAVAILABLE: N_(
        "The model is not answering, and nothing was charged. Try again shortly, or search for "
        "exact words."
    ),
    Reason.MODEL_CHANGED: N_(
        "The model has just changed, and the book is being indexed again. Nothing was charged. Ask "
        "again."
    ),
    Reason.MODEL_MISMATCH: N_(
        "This server is set to the wrong model, and nothing was charged. Tell its operator, and "
        "search for exact words meanwhile."
    ),
    Reason.QUESTION_REFUSED: N_("The model refuses this question. Shorten it."),
    Reason.NO_RERANKER: N_("This server has no model for Precise. Search without it."),
    Reason.RERANKER_UNAVAILABLE: N_(
        "The model behind Precise is not answering, and nothing was charged. Search without it."
    ),
    Reason.INDEXING_MODEL_FAILS: N_("The server's operator should check the model."),
    Reason.INDEXING_SERVER_FAILS: N_("The server's operator should check its log."),
    Reason.NO_FILES_SENT: N_("Choose at least one file."),
    Reason.NOTHING_TO_IMPORT: N_("There is nothing to import. {left}"),
    **dict.fromkeys(
        [
            Reason.NOT_BASE64,
            Reason.BYTES_GIVEN_ONCE,
            Reason.DOCUMENT_DAMAGED,
            Reason.DOCUMENT_LACKS_PART,
            Reason.CONVERTER_STOPPED,
        ],
        N_("{path} is damaged, or is not what its name says. Save or export it again."),
    ),
    Reason.MAY_SKIP: N_("Or tick “Leave out files that cannot be read”, to take the rest."),
    Reason.UNREADABLE: N_("Left out."),
    Reason.PASSWORD_OR_OLD_DOC: N_(
        "{path} has a password, or is an old format under a new name. Save it as .{type} without "
        "a password."
    ),
    Reason.ARCHIVE_ENCRYPTED: N_("{path} is encrypted. Save it without a password."),
    Reason.DRM: N_("{path} is encrypted with DRM. Import a copy without it."),
    Reason.NO_PANDOC: N_(
        "This needs a converter that the server could not download. Its operator should check the "
        "log."
    ),
    Reason.ARCHIVE_COMPRESSION: N_(
        "{path} is compressed in a way that is not supported. Zip it again with Deflate."
    ),
    Reason.ARCHIVE_PATH_ESCAPES: N_(
        "{path} has a path that leaves its folder: {part}. Zip the files again from inside their "
        "folder."
    ),
    Reason.NESTED_TOO_DEEPLY: N_("{path} is nested too deeply. Save it as .docx or .txt."),
    Reason.NOT_TEXT: N_(
        "{path} does not seem to be text. Save it as UTF-8, or choose its encoding under More "
        "options."
    ),
    Reason.WRONG_ENCODING: N_(
        "Line {line} of {path} is not in {encoding}. Save it as UTF-8, or choose its encoding "
        "under More options."
    ),
    Reason.UNKNOWN_ENCODING: N_("{encoding} is not a known encoding."),
    Reason.SAME_NAME_TWICE: N_("Two files are named {path}. Rename one."),
    Reason.PATTERN_MATCHES_NOTHING: N_(
        "{pattern} matches no file, so nothing was imported. Write it from the top of the folder, "
        "such as deals/*.md."
    ),
    Reason.ALL_FILES_CONFIDENTIAL: N_(
        "All of these files would be confidential, which takes an owner or admin."
    ),
    Reason.KIND_IS_FIXED: N_("A book's kind cannot change."),
    **dict.fromkeys([Reason.NOT_ON_DISK, Reason.UNREADABLE_ON_DISK], N_("{path} cannot be read.")),
    Reason.SYNOPSES_FILE_DAMAGED: N_("{path} is not as an export writes it. Mend or remove it."),
    **dict.fromkeys(
        [
            Reason.TOO_MANY_IMPORT_FILES,
            Reason.TOO_MANY_ARCHIVE_FILES,
            Reason.TOO_MANY_CONVERTED_FILES,
        ],
        N_("An import can have {limit} files. Import it in parts."),
    ),
    Reason.IMPORT_TOO_LARGE: N_("An import can have {limit:MB} MB. Import it in parts."),
    **dict.fromkeys(
        [Reason.UNPACKED_TOO_LARGE, Reason.ARCHIVE_PART_TOO_LARGE, Reason.TOO_MUCH_CONVERTED_TEXT],
        N_("With {path}, the import is over the limit of {limit:MB} MB. Import it in parts."),
    ),
    Reason.IMPORT_TOO_SLOW: N_(
        "{path} was still being read after {limit} seconds. Import it in parts, or as plain text."
    ),
    Reason.IMPORT_OUT_OF_MEMORY: N_(
        "{path} needs more than {limit:MB} MB of memory. Import it in parts, or as plain text."
    ),
    Reason.ABOUT_FILE: N_("{path}: {note} "),
    Reason.LITTER: N_("The system made it, and it has no writing."),
    Reason.HIDDEN: N_("It is hidden."),
    Reason.NOT_A_REGULAR_FILE: N_("It is a link, or not a regular file."),
    Reason.NEEDS_SCRIPT_BOOK: N_("Only a script book takes this type of file."),
    Reason.NO_EXTENSION: N_("Its name has no extension."),
    Reason.UNSUPPORTED_TYPE: N_(".{type} is not supported."),
    **dict.fromkeys(
        [Reason.UNSUPPORTED_DOCUMENT, Reason.UNSUPPORTED_PROJECT],
        N_(".{type} is not supported. Save it as .docx."),
    ),
    Reason.UNSUPPORTED_EBOOK: N_(".{type} is not supported. Convert it to .epub."),
    Reason.UNSUPPORTED_SHEET: N_(".{type} is not supported. Save it as .xlsx."),
    Reason.UNSUPPORTED_SLIDES: N_(".{type} is not supported. Save it as .pptx."),
    Reason.UNSUPPORTED_ARCHIVE: N_(".{type} is not supported. Unpack it, or send a .zip."),
    Reason.EMPTY_ARCHIVE: N_("It is empty."),
    Reason.ZIP_IN_ZIP: N_("It is inside three zips. Import it separately."),
    Reason.NO_TEXT: N_("It has no text."),
    Reason.SCAN: N_("It is a scan, with no text layer. Run OCR on it first."),
    Reason.VIEW_OF_A_DATABASE: N_("Its rows are in the _all.csv beside it."),
    Reason.PROJECT_WITHOUT_FILES: N_(
        "It is only the binder. Upload the whole .scriv folder, or a zip of it."
    ),
    Reason.WITHHELD: N_("It is confidential, or would be, which takes an owner or admin."),
    Reason.STAYS_DELETED: N_("It has been deleted in the book. Restore it there to have it back."),
    **dict.fromkeys([Reason.MARKED, Reason.MARKED_AS_SKILL], N_("Confidential")),
    Reason.MARKED_AS_COPY: N_(
        "It is confidential, since it has much of a confidential file's text."
    ),
    Reason.MARKED_FOR_ITS_PATH: N_(
        "It is confidential, since a confidential file has had its path."
    ),
    Reason.MARKED_WITH_ITS_DOCUMENT: N_(
        "It is confidential, since another part of the same document is."
    ),
    Reason.MARKED_AS_SUCCESSOR: N_(
        "It is confidential, since it may be a deleted confidential file, rewritten. If not, "
        "unmark it."
    ),
    Reason.NEWER_COPY: N_(
        "Taken as a newer copy of {path}. If it is not, undo this in the history, and say so under "
        "More options."
    ),
    Reason.MERGED: N_("Merged with the edits made in the book."),
    Reason.KEPT_THOUGH_LACKING: N_("Kept, since someone else added or changed it."),
    Reason.IMPORT_CONFLICT: N_(
        "Nothing was uploaded. {causes}Choose what to keep, and upload again."
    ),
    Reason.BOTH_EDITED: N_("{path} §{paragraph} was changed both in your copy and in the book. "),
    Reason.BOTH_RENAMED: N_("{path} was {old}, and the book has renamed it {new}. "),
    Reason.DELETED_IN_BOOK: N_("{path} was deleted in the book, and changed in your copy. "),
    Reason.DELETED_IN_SOURCE: N_("Your copy lacks {path}, which has been edited in the book. "),
    Reason.NO_COMMON_BASE: N_("The book has another text at {path}. To keep both, rename yours. "),
    Reason.MAY_BE_ANOTHER: N_(
        "{path} may be a newer copy of {old}, or another document. To keep both, say so under More "
        "options. "
    ),
    Reason.ALREADY_IN_BOOK: N_(
        "The book has nearly all of the text of {path} in other files. To add it even so, take "
        "what the upload has. "
    ),
    Reason.MAY_BE_ERASED: N_("{path} may be {old}, which was erased. "),
    Reason.ONLY_THE_NAME_IN_COMMON: N_(
        "Replaced an unrelated text of the same name. To keep both, undo this in the history, and "
        "say so under More options."
    ),
    Reason.LEFT_IN_DOUBT: N_("Left out, since the book may have it already, or have erased it."),
    Reason.PRUNED: N_("Deleted, since the import lacks it."),
    Reason.NOT_PRUNED: N_("Kept, since it is confidential."),
    Reason.ENCODING_GUESSED: N_(
        "Read as {encoding}, which is a guess. If it looks wrong, choose its encoding under More "
        "options."
    ),
    Reason.NAME_ENCODING_GUESSED: N_("Its name was read as {encoding}."),
    Reason.NOT_SPLIT: N_("Not split, since it has no chapter headings."),
    Reason.IMAGES_DROPPED: N_("Images dropped: {count}."),
    Reason.CHARTS_DROPPED: N_("Charts dropped: {count}."),
    Reason.PICTURE_PAGES_DROPPED: N_("Picture pages dropped: {count}."),
    Reason.DELETIONS_DROPPED: N_("Tracked deletions dropped: {count}."),
    Reason.COMMENTS_DROPPED: N_("Comments dropped: {count}."),
    Reason.TEXT_DROPPED: N_("Dropped from {part}, paragraph {paragraph}: “{words}”."),
    Reason.MORE_TEXT_DROPPED: N_(
        "Further words dropped: {count}. Paragraphs that had them: {places}."
    ),
    Reason.HEADING_NUMBERS_DROPPED: N_("Automatic numbers of headings dropped: {count}."),
    Reason.EMBEDDED_DROPPED: N_("Embedded files dropped: {count}."),
    Reason.INCLUDE_DROPPED: N_("It includes {path}, which was not opened."),
    Reason.HIDDEN_TEXT_DROPPED: N_("Hidden words dropped: {count}."),
    Reason.HIDDEN_SHEETS_DROPPED: N_("Hidden sheets dropped: {count}."),
    Reason.FORMULAS_DROPPED: N_(
        "Formulas with no saved value dropped: {count}. Open the file in a spreadsheet, and save "
        "it."
    ),
    Reason.PAGES_UNREAD: N_(
        "Text that is a picture, or has no readable letters, was dropped from these pages: {names}."
    ),
    Reason.RUNNING_HEADS_DROPPED: N_("Running heads dropped: {names}."),
    Reason.WATERMARKS_DROPPED: N_("Watermarks dropped, with their pages: {names}."),
    Reason.TABLES_UNCLEAR: N_(
        "A table with unclear columns became a paragraph for each row, on these pages: {names}."
    ),
    Reason.ANNOTATIONS_DROPPED: N_("Annotations and form fields dropped: {count}."),
    Reason.PAGES_MISSING: N_("Pages that it lists and lacks: {count}."),
    Reason.TRASH_DROPPED: N_("Items in the trash left out: {count}."),
    Reason.SYNOPSES_PUT_BACK: N_("Synopses put back: {count}."),
    Reason.SYNOPSES_IN_THE_WAY: N_("Left out, since the scene has another: {count}."),
    Reason.SYNOPSES_NOT_PLACED: N_("Left out, since their paragraphs were not found: {count}."),
    Reason.SYNOPSES_WITHHELD: N_("Left out, since their file is confidential: {count}."),
    **dict.fromkeys(
        [Reason.NUL_CHARACTER, Reason.BROKEN_CHARACTER],
        N_("Line {line} has an invisible or broken character. Remove it."),
    ),
    **dict.fromkeys(
        [Reason.NO_TIME_ZONE, Reason.NOT_A_DATE], N_("Write a date, such as 2030-01-31.")
    ),
    Reason.NOT_IN_THE_FUTURE: N_("Choose a date in the future."),
    Reason.UNDER_ONE: N_("Write 1 or more."),
    **dict.fromkeys(
        [Reason.PAGE_TOO_LARGE, Reason.ANSWER_TOO_LARGE],
        N_("That is more than a page can show. Ask for less."),
    ),
    Reason.BAD_CURSOR: N_("This link to a page of the list is broken. Go to its first page."),
    Reason.DATABASE_UNAVAILABLE: N_("The database is not answering. Try again shortly."),
    Reason.DISK_FULL: N_(
        "The server's disk is full. Ask its operator to make room, and try again then."
    ),
    Reason.STATEMENT_TOO_SLOW: N_("This took too long, and was undone. Do less at once."),
    Reason.ACCESS_CHANGED: N_("Your access changed while this ran, and it was undone."),
    Reason.LOST_A_RACE: N_(
        "Someone changed or deleted this while it ran, and it was undone. Try again."
    ),
    Reason.BODY_TOO_LARGE: N_("That is over the limit of {limit:MB} MB. Send less at once."),
    **dict.fromkeys(
        [
            Reason.TOO_MANY_BODY_VALUES,
            Reason.NOT_JSON,
            Reason.WRONG_CONTENT_TYPE,
            Reason.BAD_FILE_MAP,
            Reason.SKIP_AND_PRUNE,
            Reason.NOT_A_GRAPHQL_REQUEST,
            Reason.WRONG_PARAMETER_TYPE,
            Reason.MUTATION_NEEDS_POST,
            Reason.SUBSCRIPTION_NEEDS_WEBSOCKET,
            Reason.OPERATION_NEEDS_HTTP,
            Reason.TOO_MANY_SUBSCRIPTIONS,
            Reason.OPERATION_TOO_LONG,
            Reason.TOO_MANY_QUERY_TOKENS,
            Reason.QUERY_TOO_DEEP,
            Reason.TOO_MANY_FIELDS,
            Reason.FIELD_REPEATED,
            Reason.TOO_MANY_ALIASES,
            Reason.QUERY_TOO_COSTLY,
            Reason.TOO_MANY_PAID_SEARCHES,
            Reason.NO_SUCH_TOOL,
            Reason.BAD_TOOL_ARGUMENTS,
        ],
        N_("The request is not one that the server takes."),
    ),
    **dict.fromkeys(
        [Reason.ORIGIN_NOT_ALLOWED, Reason.FORM_FROM_ELSEWHERE],
        N_("This form was sent from another site."),
    ),
    Reason.FORM_EXPIRED: N_("This form has expired. Send it again."),
    Reason.FORM_UNREADABLE: N_("The form could not be read, or has too many files."),
    Reason.NOT_A_NUMBER: N_("Write a whole number."),
    Reason.NUMBER_TOO_LARGE: N_("That number is too large."),
    Reason.NOT_AN_OPTION: N_("Choose one of the options."),
    Reason.TOO_MANY_REGISTRATIONS: N_(
        "Too many assistants have registered from this address. Try again later."
    ),
    Reason.BAD_CONSENT_REQUEST: N_(
        "The assistant's request is not valid, or has lapsed. Connect again from the assistant."
    ),
    Reason.CLIENT_DOCUMENT_UNREACHABLE: N_(
        "The assistant's details could not be fetched from {host}. Try again later."
    ),
    Reason.BAD_CLIENT_DOCUMENT: N_(
        "The details that the assistant publishes cannot be used. Tell its makers."
    ),
    Reason.MANDATORY_RULE: N_(
        "{path} is a mandatory rule, or would become one. Only an owner or admin can change "
        "that, and not through an assistant."
    ),
    Reason.SETTLED_MEMORY: N_(
        "{path} is a settled decision, or would become one. An assistant can only propose one, "
        "for a person to accept."
    ),
    Reason.WHICH_KNOWLEDGE_BASE: N_(
        "A knowledge base of this team is restricted, so choose where this goes."
    ),
    Reason.NO_KNOWLEDGE_BASE_IN_REACH: N_(
        "You see no knowledge base of this team. Ask an admin where this goes, or make one under "
        "Books, which every member will see."
    ),
    Reason.VERSION_NEEDED: N_("Someone else has changed this file. Read it, and try again."),
    Reason.NOT_ON_THAT_SHELF: N_("That file is not in the {folder} folder of a knowledge base."),
    Reason.BAD_PERSISTED_QUERY: N_(
        "A persisted query has version 1, and the SHA-256 hash of its text."
    ),
    Reason.NO_MAIL: N_(
        "This server sends no mail. Ask its operator for a link that resets your password."
    ),
    Reason.TOO_MANY_MAILS: N_(
        "Too many mails have been asked for from here. Try again within the hour."
    ),
    Reason.TOO_MANY_MAILS_TO_ADDRESS: N_(
        "Too many mails have been asked for that address. Use the last one, or try again in an "
        "hour."
    ),
    Reason.LINK_UNUSABLE: N_(
        "This link has been used, has expired, or is for another account. Ask for a new one."
    ),
    Reason.UNKNOWN_LANGUAGE: N_("The language is en, es or zh."),
    Reason.ACCOUNT_DISABLED: N_("This account is disabled. Ask the server's operator."),
    Reason.OPERATORS_ONLY: N_("Only this server's operator can do that."),
    Reason.DISABLING_ONESELF: N_("You cannot disable your own account."),
    Reason.NOT_YOUR_ADDRESS: N_("That is not the address of your account."),
    Reason.LAST_OWNER_OF_A_TEAM: N_(
        "You are the only owner of a team. Make someone else an owner, or delete the team, first."
    ),
    Reason.NO_SSO: N_("This server has no single sign-on. Its operator can set it up."),
    Reason.SSO_FAILED: N_(
        "The identity provider could not be reached, or did not sign you in. Try again."
    ),
    Reason.SSO_ADDRESS_UNVERIFIED: N_(
        "The identity provider does not say that your address is verified. Verify it there first."
    ),
    Reason.SSO_NOT_EXPECTED: N_("No team here expects {email}. Ask an admin for an invitation."),
    Reason.SSO_OTHER_IDENTITY: N_(
        "The account of {email} belongs to someone else at the identity provider."
    ),
    Reason.TEAM_REQUIRES_SSO: N_(
        "This team requires single sign-on. Sign in that way, and open the invitation again."
    ),
    Reason.TOKEN_RESTING: N_(
        "This token is resting: you have not used single sign-on for 30 days. Sign in that way, "
        "and it works again."
    ),
    Reason.TRY_SSO_FIRST: N_(
        "Sign in by single sign-on first, so that requiring it does not lock you out."
    ),
    Reason.NOT_YOUR_DOMAIN: N_(
        "You can let in only your own organisation's domain, and the identity provider must "
        "vouch for that organisation. A public one, such as gmail.com, never counts. Sign in by "
        "single sign-on again, or ask the operator about PASAJE_OIDC_DOMAINS."
    ),
    Reason.INVITED_AS_OWNER: N_(
        "{email} has been invited as an owner. Only an owner can replace that invitation."
    ),
    Reason.LISTED_TWICE: N_("{email} is on an earlier line too."),
    Reason.TOO_MANY_INVITATIONS: N_(
        "One list, or one day of mail, takes {limit} invitations at most."
    ),
    Reason.GROUP_EXISTS: N_("The team has a group of that name."),
    Reason.NO_SUCH_GROUP: N_("The team has no such group."),
    Reason.OUT_OF_RANGE: N_("Give a number from {least} to {most}."),
    Reason.BAD_FRONT_MATTER: N_(
        "The front matter of {path} is not plain YAML. Edit it: start each key at the margin, "
        "and quote a value that has a colon."
    ),
    Reason.NO_SUCH_PAGE: N_("There is no such page."),
    **dict.fromkeys(
        [
            Reason.MERGE_NEEDS_BASE,
            Reason.BASE_NEEDED,
            Reason.DRAFT_NEEDS_BASE,
            Reason.FILE_NOT_READ_WHOLE,
        ],
        N_(
            "This page does not say which version it started from. Copy your text, and open it "
            "again."
        ),
    ),
    Reason.MERGE_CONFLICT: N_(
        "Someone else has changed some of the same paragraphs. Choose what to keep of each, and "
        "save again."
    ),
    Reason.UNDO_CONFLICT: N_(
        "{path} §{paragraph} has been changed again since. Undo that, or edit it."
    ),
    **dict.fromkeys(
        [Reason.DRAFT_CHANGED, Reason.DRAFT_VERSION_NEEDED],
        N_("Your draft has changed in another tab since you opened this."),
    ),
    Reason.CHANGED_MEANWHILE: N_(
        "Someone has changed this since you opened the page, and nothing was done. Look at it "
        "before you try again."
    ),
    Reason.EDIT_COUNT: N_("Make from 1 to {limit} edits at a time."),
    Reason.NO_SUCH_OCCURRENCE: N_("Select the words again."),
    Reason.RENAMED: N_("Renamed from {path}."),
    Reason.FORM_IN_DOUBT: N_(
        "This form was sent before, and its answer was lost. Check what it did before you send it "
        "again."
    ),
}
