"""Every reason that Pasaje gives for a refusal, a wait, or a line of an import's report.

A reason's name, in lower case, is part of the public API and never changes. Its text is the English
message, which may change, and which the console translates. Besides placeholders for the message's
values, a text may contain:

- `{arg[name]}`: an argument's name, as the caller's interface spells it.
- `{field}`: the name of the argument at fault.
- `{count:s}`: the "s" of a plural, unless the count is 1.
- `{limit:bytes}`: a size, which the console shows in MB.
- `[[words for programs]]`, which the console leaves out. A reason that never appears in the console
  is wholly in these brackets, and needs no translation.
"""

import enum


@enum.unique
class Reason(enum.Enum):
    # Signing in, and accounts.
    TOKEN_MISSING = "Send your access token as `Authorization: Bearer <token>`."
    TOKEN_INVALID = (
        "This access token is unknown, expired or revoked. Send a valid one, as `Authorization: "
        "Bearer <token>`."
    )
    TOKEN_JUST_REVOKED = "This access token has just been revoked. Sign in again."
    WRONG_CREDENTIALS = "The email address or the password is wrong."
    WRONG_CURRENT_PASSWORD = "The current password is wrong."
    PASSWORD_LENGTH = "A password has from {shortest} to {longest:,} characters."
    SIGN_UP_CLOSED = "Sign-up is closed on this server. Ask a team for an invitation."
    LINK_SPENT = "This link has been used, or has expired."
    ACCOUNT_EXISTS = "{email} already has an account. Sign in with it."
    USER_EXISTS = "[[{email} already has an account. `pasaje user token` gives it a new token.]]"
    NO_SUCH_ACCOUNT = "{email} has no account.[[ `pasaje user create` makes one.]]"
    NOT_AN_EMAIL = "{email!r} is not an email address, such as name@example.org."
    LINK_UNUSABLE = (
        "This link has been used, has expired, or is for another account. Ask for a new one."
    )
    NO_MAIL = "This server sends no mail. Ask its operator for a link that resets your password."
    UNKNOWN_LANGUAGE = "The language is en, es or zh."
    ACCOUNT_DISABLED = "This account is disabled. Ask the server's operator."
    OPERATORS_ONLY = "Only this server's operator can do that."
    DISABLING_ONESELF = "You cannot disable your own account."
    NOT_YOUR_ADDRESS = "That is not the address of your account."
    LAST_OWNER_OF_A_TEAM = (
        "You are the only owner of a team. Make someone else an owner, or delete the team, first."
    )

    # Single sign-on.
    NO_SSO = "This server has no single sign-on. Its operator can set it up."
    SSO_FAILED = "The identity provider could not be reached, or did not sign you in. Try again."
    SSO_ADDRESS_UNVERIFIED = (
        "The identity provider does not say that your address is verified. Verify it there first."
    )
    SSO_NOT_EXPECTED = "No team here expects {email}. Ask an admin for an invitation."
    SSO_OTHER_IDENTITY = "The account of {email} belongs to someone else at the identity provider."
    TEAM_REQUIRES_SSO = (
        "This team requires single sign-on. Sign in that way, and open the invitation again."
    )
    TOKEN_RESTING = (
        "This token is resting: a team of yours requires single sign-on, and you have not signed "
        "in that way for 30 days. Do so[[ in the console]], and this token works again."
    )
    TRY_SSO_FIRST = "Sign in by single sign-on first, so that requiring it does not lock you out."
    NOT_YOUR_DOMAIN = (
        "You can let in only your own organisation's domain, and the identity provider must vouch "
        "for that organisation. A public one, such as gmail.com, never counts. Sign in by single "
        "sign-on again, or ask the operator about PASAJE_OIDC_DOMAINS."
    )

    # Connecting an assistant.
    BAD_CONSENT_REQUEST = (
        "The assistant's request is not valid, or has lapsed. Connect again from the assistant."
    )
    CLIENT_DOCUMENT_UNREACHABLE = (
        "The client's metadata document could not be fetched from {host}.[[ It must be at a public "
        "address, with a valid certificate.]]"
    )
    BAD_CLIENT_DOCUMENT = "The client's metadata document cannot be used[[: {cause}]]."

    # Rate limits.
    TOO_MANY_WRONG_PASSWORDS = (
        "There have been too many wrong passwords for this account. Try again in {seconds} s."
    )
    TOO_MANY_SIGN_INS = (
        "There have been too many attempts to get in from this address. Try again in {seconds} s."
    )
    TOO_MANY_ANONYMOUS_REQUESTS = (
        "There have been too many requests from this address. Try again in {seconds} s."
    )
    TOO_MANY_REQUESTS = (
        "There have been too many requests from this user (PASAJE_RATE_LIMIT). Try again in "
        "{seconds} s."
    )
    SERVER_BUSY = (
        "There have been too many requests to this server at once. Try again in {seconds} s."
    )
    TOO_MANY_REGISTRATIONS = (
        "Too many assistants have registered from this address. Try again later."
    )
    TOO_MANY_MAILS = "Too many mails have been asked for from here. Try again within the hour."
    TOO_MANY_MAILS_TO_ADDRESS = (
        "Too many mails have been asked for that address. Use the last one, or try again in an "
        "hour."
    )

    # Roles and access tokens.
    ROLE_TOO_LOW = (
        "It takes the role {needed} to do that, and yours is {role}. Ask an owner of the team."
    )
    TOKEN_READ_ONLY = "This access token is read-only, so it cannot do that. Use another."
    TOKEN_SCOPED = "This access token is scoped, so it cannot do that. Sign in to do it."
    TOKEN_LIMITED_TO_BOOKS = "This access token is limited to some books, so it cannot make one."
    FULL_ACCESS_WITH_LIMITS = (
        "{arg[fullAccess]} goes with neither {arg[readOnly]} nor {arg[bookTokens]}."
    )
    NO_BOOKS_NAMED = "{arg[bookTokens]} is empty. Name some books, or leave it out."
    TOO_MANY_BOOKS_NAMED = (
        "{arg[bookTokens]} has {amount:,} items, and the limit is {limit:,} ({setting}). Name "
        "fewer."
    )
    NO_SUCH_ACCESS_TOKEN = "You have no such access token.[[ Check its {arg[token]}.]]"
    NOT_AN_OPERATOR = "Only an operator[[ with full access]] grants credits. Ask one."

    # Confidential files.
    CONFIDENTIAL_FILE = (
        "{path!r} is confidential, or would be. Only an owner or admin[[ with full access]] can "
        "read, make or change such a file[[, and never through an assistant]]."
    )
    CONFIDENTIAL_VERSION = (
        "This earlier version of {path!r} is confidential. Read the file as it is now, or ask an "
        "owner or admin to open its history."
    )
    CONFIDENTIAL_COPY = (
        "{path!r} has much of a confidential file's text, so it would be confidential too. Leave "
        "that text out, or have an owner or admin[[ with full access]] add it."
    )
    SKILLS_START_CONFIDENTIAL = (
        "{path!r} is in a skills folder, so it would be confidential, which takes an owner or "
        "admin with full access. Choose another folder, or commit it with `confidential: false`, "
        "or import it with --open."
    )
    FILE_JUST_WITHHELD = "{path!r} has just been marked confidential, or deleted."

    # Teams, groups and invitations.
    NO_SUCH_TEAM = "There is no such team, or you are not in it.[[ Check the token.]]"
    IN_NO_TEAM = "You are in no team. Make or join one[[ in the console]]."
    IN_SEVERAL_TEAMS = "You are in several teams.[[ Give {arg[teamToken]}: {teams}.]]"
    TOO_MANY_TEAMS = (
        "With this one, your account has {amount:,} teams, and the limit is {limit:,} ({setting}). "
        "Leave or delete one."
    )
    NO_SUCH_MEMBER = "That user is not in this team.[[ Check the token.]]"
    ALREADY_A_MEMBER = "{email} is already in this team."
    ALREADY_JOINED = "You are already in this team."
    LAST_OWNER = "This is the team's last owner. Make another one first, or delete the team."
    GROUP_EXISTS = "The team has a group of that name."
    NO_SUCH_GROUP = "The team has no such group."
    NO_SUCH_INVITATION = "This team has no such open invitation."
    INVITATION_SENT = "It has already been mailed to {email}. To mail a new one, invite them again."
    NO_MAIL_FOR_INVITATIONS = "This server sends no mail. Invite them again, and pass the link on."
    INVITATION_UNUSABLE = (
        "This invitation is unknown, used, revoked, expired or for another email address. Ask for "
        "a new one."
    )
    INVITED_AS_OWNER = (
        "{email} has been invited as an owner. Only an owner can replace that invitation."
    )
    LISTED_TWICE = "{email} is on an earlier line too."
    TOO_MANY_INVITATIONS = (
        "One list, or one day of mail, takes {limit:,} invitations at most ({setting})."
    )

    # Credits.
    TOO_FEW_CREDITS = (
        "This costs {price} credits, and the team has fewer. Ask an operator for more, or use "
        "literal search, which is free."
    )
    TOO_FEW_CREDITS_FOR_SYNOPSIS = (
        "A synopsis costs {price} credits, and the team has fewer. The work goes on when an "
        "operator grants more."
    )
    WEEKLY_CAP_REACHED = (
        "This would pass your weekly cap, which starts again on Monday, UTC. Ask an admin to raise "
        "it, or use literal search, which is free."
    )
    BALANCE_TOO_LARGE = "A balance holds {limit:,} credits. Grant fewer."
    GRANT_TOO_SMALL = "A grant is at least 1 credit."
    IDEMPOTENCY_KEY_REUSED = "This key was used with other arguments. Use a new key."
    NEGATIVE_CAP = "A cap is 0 or more. Leave it out to lift it."

    # Books and files.
    NO_SUCH_BOOK = "There is no such book in your teams.[[ Check the token.]]"
    BOOK_NOT_RESTRICTED = "Only a restricted book has named members."
    NO_SUCH_COMMIT = "This book has no such commit.[[ Check the token.]]"
    NO_SUCH_FILE = (
        "There is no such file.[[ Check it: a deleted one is named by its {arg[fileToken]}.]]"
    )
    NO_SUCH_VERSION = "This book has no such file at that commit.[[ Check the token.]]"
    NO_FILE_AT_PATH = "There is no file at {path!r}.[[ Check the path.]]"
    NO_FOLDER_AT_PATH = "There is no folder at {path!r}.[[ Check the path.]]"
    NO_SUCH_FOLDER = (
        "No file is in the folder {folder!r}, so nothing was searched.[[ Check its name.]]"
    )
    NO_SUCH_PARAGRAPH = "{path!r} has no §{paragraph}: it ends at §{last}."
    PAST_LAST_PAGE = "{path!r} ends at page {last}.[[ Ask for an earlier one.]]"
    BAD_PARAGRAPH_RANGE = "§ numbers count from 1, and {arg[to]} may not be under {arg[from]}."
    FILE_ERASED = "{path!r} has been erased for good, so it has no text to read or restore."
    SEVERAL_FILES_HAD_PATH = (
        "Several files have had the path {path!r}, so nothing was erased. {files}Give the "
        "{arg[fileToken]} of the one to erase, and its last path."
    )
    FILE_NOW_AT = "{token} is now at {path!r}. "
    FILE_DELETED_IN = "{token} was deleted from {path!r} in commit {number}. "
    TEAM_STORAGE_FULL = (
        "With this, the team's text and its history has {amount:bytes}, and the limit is "
        "{limit:bytes} ({setting}). Delete a book."
    )

    # Paths.
    PATH_EMPTY = "The path[[ {path!r}]] is empty. Give one such as chapters/01.md."
    PATH_HAS_NUL = "The path[[ {path!r}]] has a NUL character. Remove it."
    PATH_HAS_CONTROL_CHARACTER = (
        "The path[[ {path!r}]] has a control character or a broken one. Remove it."
    )
    PATH_HAS_BACKSLASH = "The path {path!r} has a backslash. Separate folders with /."
    PATH_ABSOLUTE = (
        "The path {path!r} is absolute. Write it from the top of the book, such as chapters/01.md."
    )
    PATH_HAS_DOTS = (
        "The path {path!r} has a . or .. segment. Write it from the top of the book, without them."
    )
    PATH_HAS_EMPTY_SEGMENT = "The path {path!r} has an empty segment. Remove the extra /."
    PATH_TOO_LONG = (
        "The path that starts {path!r} has {amount:,} bytes, and the limit is {limit:,} "
        "({setting}). Shorten it."
    )

    # Commits, drafts and edits.
    NO_CHANGES = "A commit needs at least one change."
    EMPTY_CHANGE = (
        "The change to {path!r} does nothing.[[ Give content, newPath, delete or confidential.]]"
    )
    PATH_CHANGED_TWICE = "{path!r} is in {count} changes. Give it just one."
    DELETED_AND_WRITTEN = "{path!r} is both deleted and written or moved. Choose one."
    TOO_MANY_COMMIT_FILES = (
        "The commit has {amount:,} files, and the limit is {limit:,} ({setting}). Send it as "
        "several commits."
    )
    COMMIT_TOO_LARGE = (
        "The commit has at least {amount:bytes}, and the limit is {limit:bytes} ({setting}). Send "
        "it as several commits."
    )
    TOO_MANY_COMMIT_PARAGRAPHS = (
        "The commit's files have at least {amount:,} paragraphs, and the limit is {limit:,} "
        "({setting}). Send several commits, or split the file."
    )
    FILE_TOO_LARGE = (
        "{path!r} has {amount:bytes}, and the limit is {limit:bytes} ({setting}). Split it into "
        "several files."
    )
    FILE_CHANGED = (
        "{path!r} has changed since the base commit. Read it again, and apply your change to what "
        "it is now."
    )
    BASE_NEEDED = (
        "{path!r} was last written by someone else, or with another access token, so nothing was "
        "changed. Read it, and pass the commit that you read as {arg[baseCommit]}. The last is "
        "{commit}."
    )
    FILE_NOT_READ_WHOLE = (
        "[[{path!r} has {pages} pages, and you have read {read} of them as it is now. Writing it "
        "would replace them all, so nothing was changed.]]"
    )
    DRAFT_NEEDS_BASE = (
        "The draft of {path!r} does not say what it was made from, and someone else wrote that "
        "file. Save it again with that commit as {arg[baseCommit]}. It was begun at {commit}."
    )
    DRAFT_VERSION_NEEDED = (
        "You have a draft of this file that was saved with another access token. Read it, and pass "
        "its version, {version}, as {arg[baseVersion]}."
    )
    DRAFT_OUTDATED = (
        "{path!r} has changed since this draft was started.[[ Merge the two, and save the draft "
        "with the last commit as {arg[baseCommit]}.]]"
    )
    FILE_DELETED = "{path!r} has been deleted.[[ Restore it, or save the draft at another path.]]"
    MERGE_NEEDS_BASE = "{arg[merge]} needs {arg[baseCommit]}: the commit that you started from."
    MERGE_CONFLICT = (
        "Both you and someone else have changed {count:,} paragraph{count:s}, starting with "
        "{path!r} §{paragraph}. Nothing was saved. Choose a text for each, against the commit "
        "{commit}."
    )
    UNDO_CONFLICT = "{path!r} §{paragraph} has been changed again since. Undo that, or edit it."
    DRAFT_CHANGED = (
        "This draft has been saved or ended elsewhere, and its version is now {version}. Read it "
        "again."
    )
    CHANGED_MEANWHILE = "This has changed since you read it, and nothing was done. Read it again."
    PATH_TAKEN = "There is already a file at {path!r}. Choose another path."
    BOTH_FILE_AND_FOLDER = "{path!r} would be both a file and a folder. Rename one."
    PATH_OR_FILE_TOKEN = "Name the file by either {arg[path]} or {arg[fileToken]}."
    NO_SUCH_DRAFT = "You have no draft of {path!r}.[[ Check the path.]]"
    EDIT_COUNT = "There are {amount:,} edits. Send from 1 to {limit} at a time."
    OLD_STRING_EMPTY = "The string to replace is empty.[[ Copy it from the file.]]"
    OLD_STRING_NOT_FOUND = (
        "{path!r} does not have that string there[[: {text!r}]]. Read it again, and copy it "
        "exactly."
    )
    OLD_STRING_AMBIGUOUS = (
        "{path!r} has that string more than once: in {paragraphs}. Give {arg[paragraph]}, quote "
        "more of the text around it, or pass {arg[replaceAll]}."
    )
    OLD_STRING_TWICE_IN_PARAGRAPH = (
        "{path!r} has that string more than once in {paragraphs}. Quote more of the text around "
        "it[[, or pass {arg[replaceAll]}]]."
    )
    TOO_MANY_REPLACEMENTS = (
        "Counted so far, the commit has {amount:,} replacements, and the limit is {limit:,} "
        "({setting}). Look for something rarer."
    )
    TWO_REPLACEMENTS = "{phrase!r} is given two different replacements. Keep one."
    NO_SUCH_REPLACEMENT = (
        "An occurrence that was to be left out is not among those found, so nothing was changed. "
        "Preview again."
    )

    # Notes and comments.
    NO_SUCH_NOTE = "There is no such note.[[ Check the token.]]"
    NO_SUCH_THREAD = "There is no such thread.[[ Check the token.]]"
    NO_SUCH_COMMENT = "There is no such comment.[[ Check the token.]]"
    NOT_THE_AUTHOR = "Only its author changes a note. Write one of your own."
    QUOTE_NOT_FOUND = "{path!r} does not have the quoted text. Copy it exactly."
    QUOTE_NOT_IN_PARAGRAPH = "{path!r} §{paragraph} does not have the quoted text. Copy it exactly."
    QUOTE_NOT_AT_START = "The file does not have the quoted text at {arg[start]}."
    QUOTE_AMBIGUOUS = "The file has the quoted text {count:,} times. Quote more[[, or give its §]]."
    NO_SUCH_OCCURRENCE = "The paragraph has the quoted text {count:,} time{count:s}. Count from 1."
    QUOTE_REMOVED = "The quoted text has since been removed. Read it again."

    # Rules and decisions.
    MANDATORY_RULE = (
        "{path} is a mandatory rule, or would become one. Only an owner or admin can change that, "
        "and not through an assistant."
    )
    SETTLED_MEMORY = (
        "{path} is a settled decision, or would become one. An assistant can only propose one, for "
        "a person to accept."
    )
    WHICH_KNOWLEDGE_BASE = (
        "A knowledge base of this team is restricted, so say where this goes.[[ Give "
        "{arg[bookToken]}: {books}.]]"
    )
    NO_KNOWLEDGE_BASE_IN_REACH = (
        "You reach no knowledge base of this team. Ask an admin where this goes, or create a "
        "KNOWLEDGE book, which every member will see, and give its {arg[bookToken]}."
    )
    VERSION_NEEDED = (
        "Someone else has changed this file. Read it[[, and pass {version} as {arg[version]}]]."
    )
    NOT_ON_THAT_SHELF = "That file is not in the {folder} folder of a knowledge base."
    BAD_FRONT_MATTER = (
        "The front matter of {path} is not plain YAML. Edit it: start each key at the margin, and "
        "quote a value that has a colon."
    )

    # Scenes and synopses.
    NO_SUCH_SCENE = (
        "No scene has that paragraph: it is not in the last commit, or its file is confidential."
    )
    NO_SUCH_SYNOPSIS = "This book has no such synopsis. It may have been replaced."
    SYNOPSIS_BLANK = "The synopsis of {scene} is blank. Say what happens there."
    SYNOPSIS_TOO_LONG = (
        "The synopsis of {scene} has {amount:,} characters, and the limit is {limit:,}. Shorten it."
    )
    SYNOPSIS_COUNT = "There are {amount:,} synopses. Send from 1 to {limit} at a time."
    SYNOPSIS_RANGE = (
        "{scene} is no range: § numbers count from 1, and the first comes before the last."
    )
    SYNOPSES_OVERLAP = "{scene} overlaps {other}. A paragraph has one synopsis."
    SYNOPSIS_OF_CONFIDENTIAL_FILE = (
        "{path!r} is confidential, so it is not searched and has no scenes."
    )
    SYNOPSIS_PAST_END = "{scene} is past the end of the file, at §{last}."
    SCENE_DELETED = "{scene} has been deleted[[ since that commit]]."
    SYNOPSIS_CHANGED = (
        "{scene} has been given another synopsis meanwhile.[[ Read it. To replace it, pass {base} "
        "in {arg[replaces]}.]]"
    )
    SYNOPSIS_NEEDS_BASE = (
        "{scene} has a synopsis that this access token did not write. Read it. To replace it, pass "
        "{base} in {arg[replaces]}."
    )
    NO_CHAT_MODEL = (
        "This server has no chat model (PASAJE_CHAT_URL). Write the synopses yourself, or have an "
        "assistant write them."
    )
    CHAT_MODEL_FAILS = (
        "The chat model fails: {cause}. Nothing is charged for that. The operator should check "
        "PASAJE_CHAT_URL, PASAJE_CHAT_MODEL and PASAJE_CHAT_API_KEY."
    )
    SCENE_MAY_GROW = (
        "A file's last few lines wait until there are more, or the book has rested for an hour."
    )

    # Names.
    NO_SUCH_NAME = "The book keeps no name {name!r}. Add it to the book's names first."
    SYNOPSES_OR_NAMES = "[[Give either {arg[synopses]} or {arg[names]}.]]"
    NAME_CHANGED = "That name has been changed or removed since you read it. Read the names again."
    NAME_TAKEN = "{phrase!r} is already a name of {name!r}. Remove it there first."
    NAME_EXCLUDES_ITSELF = "{phrase!r} is given both as a name and as a phrase that is not it."
    NAME_HAS_NO_LETTER = "{phrase!r} has no letter or digit, so it cannot be a name."
    TOO_MANY_NAMES = (
        "That makes {amount:,} names in the book, and the limit is {limit:,} ({setting})."
    )

    # Searching.
    BOOK_OR_TEAM = "Give either {arg[bookToken]} or {arg[teamToken]}."
    BEFORE_PATH_NEEDS_BOOK = "{arg[beforePath]} is a place in one book. Give {arg[bookToken]}."
    NEEDS_A_BOOK = "{field} is about one book. Give {arg[bookToken]}."
    RANGE_REVERSED = "{arg[fromPath]} comes after {arg[throughPath]} in the book. Swap them."
    SCENES_CHANGED = "The book has changed since the first page. Search again."
    NAME_AND_HISTORY = (
        "Earlier text has no scenes, so {arg[withName]} cannot go with {arg[history]}."
    )
    MENTIONS_AND_MATCHING = (
        "{arg[mentions]} finds a name as the book keeps it, and takes no option for matching."
    )
    TOO_MANY_WORDS = "The query has {amount:,} words, and the limit is {limit:,} ({setting})."
    NOT_INDEXED = (
        "That paragraph is not in the index: it is empty, confidential, gone or still being "
        "indexed."
    )
    TOO_MUCH_FOR_ECHOES = (
        "There are {amount:,} stretches of text to compare, and the limit is {limit:,} "
        "({setting}). Choose a range of chapters."
    )
    QUERY_BLANK = "{field} is blank. Say what to look for."
    QUERY_TOO_LONG = (
        "{field} has {amount:,} characters, and the limit is {limit:,} ({setting}). Shorten it."
    )
    TOO_MANY_ALTERNATIVES = (
        "There are {amount:,} such phrases, and the limit is {limit:,} ({setting})."
    )
    TOO_MANY_REPHRASINGS = (
        "There are {amount:,} rephrasings, and a search takes {limit}. Keep those that differ most."
    )
    SEARCH_TOO_SLOW = (
        "Searching for this took over {limit:g} seconds (PASAJE_MAX_SCAN_SECONDS). Try a more "
        "distinctive phrase, or fewer files."
    )
    EXACT_AND_INEXACT = (
        "{arg[exact]} finds only these very characters, so it cannot go with {arg[loose]} or "
        "{arg[fuzzy]}. Choose one."
    )

    # The embedding model and the reranker.
    MODEL_UNAVAILABLE = (
        "The embedding model is unavailable[[ ({cause})]]. Nothing was charged. Try again shortly, "
        "or use literal search."
    )
    MODEL_CHANGED = (
        "The embedding model has just changed, and the book is being indexed again. Nothing was "
        "charged. Ask again."
    )
    MODEL_MISMATCH = (
        "This process is set to another embedding model than the installation's, and does not use "
        "it. Nothing was charged. The operator should check PASAJE_EMBEDDING_URL, "
        "PASAJE_EMBEDDING_MODEL and the prefixes; or, to change the model, stop every process and "
        "start `pasaje serve` with the new one."
    )
    QUESTION_REFUSED = "The embedding model refuses this question. Shorten it."
    NO_RERANKER = "This server has no reranker (PASAJE_RERANK_URL). Search without {arg[precise]}."
    RERANKER_UNAVAILABLE = (
        "The reranker is unavailable ({cause}). Nothing was charged. Search without "
        "{arg[precise]}, or try again shortly."
    )
    INDEXING_MODEL_FAILS = (
        "The embedding model fails: {cause}. The operator should check PASAJE_EMBEDDING_URL, "
        "PASAJE_EMBEDDING_MODEL and PASAJE_EMBEDDING_API_KEY."
    )
    INDEXING_SERVER_FAILS = "The server fails[[ with {cause}]]. Its log has more."

    # Answers.
    ANSWERS_NEED_A_CHAT_MODEL = (
        "This server has no chat model, so it gives no answers. Its operator adds one with "
        "PASAJE_CHAT_URL. Both searches work without it."
    )
    ANSWERS_OFF = (
        "Answers are off for this team, since they send its text to the chat model. An owner or "
        "admin can turn them on[[: in the console, with setAnswers, or with `pasaje answers "
        "--on`]]."
    )
    NO_SUCH_QUESTION = "The team has not kept such a question, or keeps it no longer."
    ANSWER_FAILED = (
        "The chat model gave no answer[[: {cause}]]. Nothing was charged. Try again, or search by "
        "meaning."
    )
    ANSWER_UNSUPPORTED = (
        "The chat model's quotes are not in the book, so its answer was thrown away. Nothing was "
        "charged. Try again, or search by meaning."
    )
    CHAT_WINDOW_TOO_SMALL = (
        "The passages do not fit the chat model's context window. Nothing was charged. The "
        "operator should enlarge the window, or lower PASAJE_MAX_ANSWER_TOKENS."
    )
    TEXT_KEEPS_CHANGING = (
        "The text kept changing as the chat model read it. Nothing was charged. Ask again."
    )

    # Exports.
    EXPORT_TOO_LARGE = (
        "The book is too large to make into one .{type} in the time and memory allowed "
        "(PASAJE_MAX_IMPORT_SECONDS, PASAJE_MAX_IMPORT_MEMORY_BYTES). Export it as a zip."
    )
    UNKNOWN_EXPORT_FORMAT = "A book is exported as zip, docx or epub."

    # Imports that are refused.
    NO_FILES_SENT = "There is nothing to import. Send at least one file."
    NOTHING_TO_IMPORT = (
        "There is nothing to import. {left}[[Give texts, documents, sheets or slides, or a folder "
        "or .zip of them.]]"
    )
    NOT_BASE64 = "[[The bytes of {path!r} are not in Base64.]]"
    DOCUMENT_DAMAGED = (
        "{path!r} is damaged, cut short, or not really a .{type}. Save or export it again."
    )
    MAY_SKIP = "Or take the other files without it, with {arg[skipUnreadable]} (--skip-unreadable)."
    SKIP_AND_PRUNE = (
        "[[{arg[skipUnreadable]} cannot go with {arg[prune]}, which would delete the book's copy "
        "of an unreadable file.]]"
    )
    BYTES_GIVEN_ONCE = (
        "[[Give {path!r} either {arg[base64]}, or a {arg[file]} of a multipart request.]]"
    )
    DOCUMENT_LACKS_PART = "{path!r} is damaged: it lacks {part!r}. Save or export it again."
    CONVERTER_STOPPED = (
        "{path!r} stopped the converter[[, with status {status}]]. Save or export it again."
    )
    PASSWORD_OR_OLD_DOC = (
        "{path!r} is encrypted with a password, or is an old format under a new name. Save it as "
        ".{type} without a password."
    )
    ARCHIVE_ENCRYPTED = "{path!r} is encrypted. Save it without a password."
    DRM = "{path!r} is encrypted with DRM. Import a copy without it."
    NO_PANDOC = (
        "This needs pandoc, which the server lacks and could not download. Nothing was done. The "
        "operator should check its log, and the network or PASAJE_PANDOC."
    )
    ARCHIVE_COMPRESSION = (
        "{path!r} compresses {part!r} in a way that is not supported. Zip it again with Deflate."
    )
    ARCHIVE_PATH_ESCAPES = (
        "{path!r} has a path that leaves its folder: {part!r}. Zip the files again from inside "
        "their folder."
    )
    NESTED_TOO_DEEPLY = "{path!r} is nested too deeply. Save it as .docx or .txt."
    NOT_TEXT = (
        "{path!r} has a NUL character or a broken one, so it may not be text. Save it as UTF-8, or "
        "name its encoding with --encoding."
    )
    WRONG_ENCODING = (
        "{path!r} has a byte that is not {encoding} on line {line}. Save it as UTF-8, or name its "
        "encoding with --encoding."
    )
    UNKNOWN_ENCODING = (
        "[[--encoding ]]{encoding!r} is not a known encoding.[[ Give one such as utf-8, utf-16le, "
        "windows-1252, gb18030 or big5.]]"
    )
    SAME_NAME_TWICE = (
        "Two files are named {path!r}, perhaps with accents encoded apart. Rename one."
    )
    PATTERN_MATCHES_NOTHING = (
        "[[--{option} ]]{pattern!r} matches no file, so nothing was imported. Write it from the "
        "top of the folder, such as 'deals/*.md'."
    )
    ALL_FILES_CONFIDENTIAL = (
        "All of these files would be confidential, which takes an owner or admin[[ with full "
        "access]]. No book was made."
    )
    IMPORT_CONFLICT = (
        "Nothing was imported, because of a conflict in {count:,} file{count:s}. {causes}Make the "
        "two sides agree, or settle it with --prefer source or --prefer book. If you copied the "
        "files from the book, pass that commit as --base. The last is {commit}."
    )
    BOTH_EDITED = "{path!r} §{paragraph} was changed both here and in the book. "
    BOTH_RENAMED = "{path!r} was {old!r}, and the book has renamed it {new!r}. "
    DELETED_IN_BOOK = "{path!r} was deleted in the book, and changed here. "
    DELETED_IN_SOURCE = "{path!r} is missing here, and has words in the book that never were here. "
    NO_COMMON_BASE = (
        "{path!r} has another text in the book, and no earlier copy shows what each side changed. "
        "To keep both, rename one. "
    )
    MAY_BE_ANOTHER = (
        "{path!r} may be a newer copy of {old!r}, or another document. --prefer source takes it "
        "for a newer copy, and --separate keeps both. "
    )
    ALREADY_IN_BOOK = (
        "The book has nearly all of the text of {path!r} in other files. --separate adds it even "
        "so, and --prune puts it in place of the book's files. "
    )
    MAY_BE_ERASED = "{path!r} may be {old!r}, which was erased. "
    KIND_IS_FIXED = "This book is a {kind}, and that cannot change."
    NOT_ON_DISK = "[[There is no file or folder at {path}. Check the path.]]"
    UNREADABLE_ON_DISK = (
        "[[{path} cannot be read: {cause}. Make it readable, or move it out of the folder.]]"
    )
    SYNOPSES_FILE_DAMAGED = (
        "{path!r} is not as an export writes it[[ ({cause})]]. Mend or remove it."
    )
    TOO_MANY_IMPORT_FILES = (
        "The import has {amount:,} files, and the limit is {limit:,} ({setting}). Import it in "
        "parts."
    )
    TOO_MANY_ARCHIVE_FILES = (
        "{path!r} has {amount:,} files, and the limit is {limit:,} ({setting}). Leave out large "
        "images, or import it in parts."
    )
    TOO_MANY_CONVERTED_FILES = (
        "With {path!r}, the import has {amount:,} files, and the limit is {limit:,} ({setting}). "
        "Import it in parts."
    )
    IMPORT_TOO_LARGE = (
        "The import has {amount:bytes}, and the limit is {limit:bytes} ({setting}). Import it in "
        "parts."
    )
    UNPACKED_TOO_LARGE = (
        "With {path!r} unpacked, the import has {amount:bytes}, and the limit is {limit:bytes} "
        "({setting}). Leave out large images, or import it in parts."
    )
    ARCHIVE_PART_TOO_LARGE = (
        "Unpacked, {part!r} in {path!r} has {amount:bytes}, and the limit is {limit:bytes} "
        "({setting}). Import it in parts."
    )
    TOO_MUCH_CONVERTED_TEXT = (
        "With {path!r}, the import has {amount:bytes}, and the limit is {limit:bytes} ({setting}). "
        "Import it in parts."
    )
    CONVERTED_FILE_TOO_LARGE = (
        "{path!r}, made from {source!r}, has {amount:bytes}, and the limit is {limit:bytes} "
        "({setting}). Split it into several files[[, or pass --split]]."
    )
    IMPORT_TOO_SLOW = (
        "{path!r} was still being read after {limit:g} seconds, which is the limit "
        "(PASAJE_MAX_IMPORT_SECONDS). Import it in parts, or as plain text."
    )
    IMPORT_OUT_OF_MEMORY = (
        "{path!r} needs more memory than the limit of {limit:bytes} "
        "(PASAJE_MAX_IMPORT_MEMORY_BYTES). Import it in parts, or as plain text."
    )

    # Notes in an import's report. Each is a phrase, which the console turns into a sentence.
    ABOUT_FILE = "{path}: {note}. "
    UNREADABLE = "left out"
    LITTER = "left out: it is system litter"
    HIDDEN = "left out: it is hidden"
    NOT_A_REGULAR_FILE = "left out: it is a link, or not a regular file"
    NEEDS_SCRIPT_BOOK = "left out: it needs --kind SCRIPT"
    NO_EXTENSION = "left out: its name has no extension"
    UNSUPPORTED_TYPE = "left out: .{type} is not supported"
    UNSUPPORTED_DOCUMENT = "left out: .{type} is not supported. Save it as .docx"
    UNSUPPORTED_PROJECT = "left out: .{type} is not supported. Export it as .docx"
    UNSUPPORTED_EBOOK = "left out: .{type} is not supported. Convert it to .epub"
    UNSUPPORTED_SHEET = "left out: .{type} is not supported. Save it as .xlsx"
    UNSUPPORTED_SLIDES = "left out: .{type} is not supported. Save it as .pptx"
    UNSUPPORTED_ARCHIVE = "left out: .{type} is not supported. Unpack it, or send a .zip"
    EMPTY_ARCHIVE = "left out: it is empty"
    ZIP_IN_ZIP = "left out: it is inside three zips. Unpack it, or import it separately"
    NO_TEXT = "left out: it has no text"
    SCAN = "left out: it is a scan, with pictures of pages and no text layer. Run OCR on it first"
    VIEW_OF_A_DATABASE = "left out: its rows are in the _all.csv beside it"
    PROJECT_WITHOUT_FILES = (
        "left out: it is only the binder. Import the whole .scriv folder, or a zip of it"
    )
    WITHHELD = "left out: it is confidential, or would be, which takes an owner or admin"
    STAYS_DELETED = "left out: it has been deleted in the book. Restore it there to have it back"
    MARKED = "confidential"
    MARKED_AS_SKILL = "confidential, since it is in a skills folder"
    MARKED_AS_COPY = "confidential, since it has much of a confidential file's text"
    MARKED_FOR_ITS_PATH = "confidential, since a confidential file has had its path"
    MARKED_WITH_ITS_DOCUMENT = "confidential, since another part of the same document is"
    MARKED_AS_SUCCESSOR = (
        "confidential, since it may be a deleted confidential file, rewritten. If not, unmark it"
    )
    RENAMED = "renamed from {path}"
    NEWER_COPY = (
        "taken as a newer copy of {path}. If it is not, undo the commit and pass --separate"
    )
    ONLY_THE_NAME_IN_COMMON = (
        "replaced an unrelated text of the same name. To keep both, undo the commit and pass "
        "--separate"
    )
    LEFT_IN_DOUBT = "left out, since the book may have it already, or have erased it"
    MERGED = "merged with the edits made in the book"
    KEPT_THOUGH_LACKING = "kept: the import lacks it, but someone else added or changed it"
    PRUNED = "deleted: the import lacks it"
    NOT_PRUNED = "kept: it is confidential"
    ENCODING_GUESSED = "read as {encoding}, which is a guess. If it looks wrong, pass --encoding"
    NAME_ENCODING_GUESSED = "its name was read as {encoding}"
    NOT_SPLIT = "not split, since it has no chapter headings"
    IMAGES_DROPPED = "{count:,} image{count:s} dropped"
    CHARTS_DROPPED = "{count:,} chart{count:s} dropped"
    PICTURE_PAGES_DROPPED = "{count:,} picture page{count:s} dropped"
    DELETIONS_DROPPED = "{count:,} deletion{count:s} dropped"
    COMMENTS_DROPPED = "{count:,} comment{count:s} dropped"
    TEXT_DROPPED = "dropped from {part}, paragraph {paragraph:,}: “{words}”"
    MORE_TEXT_DROPPED = "and {count:,} more word{count:s}, from {places:,} paragraph{places:s}"
    HEADING_NUMBERS_DROPPED = "the automatic number of {count:,} heading{count:s} dropped"
    EMBEDDED_DROPPED = "{count:,} embedded file{count:s} dropped"
    INCLUDE_DROPPED = "it includes {path}, which was not opened"
    HIDDEN_TEXT_DROPPED = "{count:,} hidden word{count:s} dropped"
    HIDDEN_SHEETS_DROPPED = "{count:,} hidden sheet{count:s} dropped"
    FORMULAS_DROPPED = (
        "{count:,} formula{count:s} with no saved value dropped. Open the file in a spreadsheet, "
        "and save it"
    )
    PAGES_UNREAD = "text that is a picture, or has no readable letters, dropped from page {names}"
    RUNNING_HEADS_DROPPED = "running heads dropped: {names}"
    WATERMARKS_DROPPED = "watermarks dropped, with their pages: {names}"
    TABLES_UNCLEAR = "a table with unclear columns became a paragraph for each row, on page {names}"
    ANNOTATIONS_DROPPED = "{count:,} annotation{count:s} or form field{count:s} dropped"
    PAGES_MISSING = "it lacks {count:,} of the pages that it lists"
    TRASH_DROPPED = "{count:,} item{count:s} in the trash left out"
    SYNOPSES_PUT_BACK = "synopses put back: {count:,}"
    NAMES_PUT_BACK = "names put back: {count:,} of {total:,}"
    NAME_LEFT_OUT = "{name!r} left out: {why}"
    SYNOPSES_IN_THE_WAY = "{count:,} left out: the scene has another"
    SYNOPSES_NOT_PLACED = "{count:,} left out: their paragraphs were not found"
    SYNOPSES_WITHHELD = "{count:,} left out: their file is confidential"

    # Validation errors that can apply to any argument.
    BLANK = "{field} is blank. Give it some text."
    TOO_LONG = "{field} is over {limit:,} characters long. Shorten it."
    NUL_CHARACTER = "{subject} has a NUL character on line {line}. Remove it."
    BROKEN_CHARACTER = "{subject} has half of a UTF-16 surrogate pair on line {line}. Remove it."
    NO_TIME_ZONE = "[[{field} has no time zone. End it with Z or an offset.]]"
    NOT_IN_THE_FUTURE = "{field} must be in the future, and before the year 3000."
    UNDER_ONE = "{field} must be at least 1."
    OUT_OF_RANGE = "Give a number from {least} to {most}."
    PAGE_TOO_LARGE = (
        "The page asked for has {amount:,} items, and the limit is {limit:,} ({setting}). Ask for "
        "fewer."
    )
    ANSWER_TOO_LARGE = (
        "At the least, the answer has {amount:,} characters, and the limit is {limit:,} "
        "({setting}). Ask for less."
    )
    BAD_CURSOR = "{arg[after]} is not a cursor of this list. Use a page's endCursor."

    # The database.
    DATABASE_UNAVAILABLE = (
        "The database is not answering. Try again shortly.[[ A change that was under way was made "
        "whole or not at all: {arg[baseCommit]} and {arg[idempotencyKey]} make it safe to repeat.]]"
    )
    DISK_FULL = (
        "The server's disk is full. Ask its operator to make room, and try again then.[[ A change "
        "that was under way was made whole or not at all.]]"
    )
    STATEMENT_TOO_SLOW = (
        "The database took too long over this (PASAJE_MAX_STATEMENT_SECONDS), and it was undone. "
        "Ask for less at once."
    )
    ACCESS_CHANGED = "Your access changed while this ran, and it was undone."
    LOST_A_RACE = "Someone changed or deleted this while it ran, and it was undone. Try again."

    # HTTP, GraphQL and MCP requests.
    ORIGIN_NOT_ALLOWED = "[[Pages from this origin may not call Pasaje (PASAJE_CORS_ORIGINS).]]"
    BODY_TOO_LARGE = (
        "The request's body has at least {amount:bytes}, and the limit is {limit:bytes} "
        "({setting}). Send less at once."
    )
    ANONYMOUS_BODY_TOO_LARGE = (
        "The request's body has at least {amount:bytes}, and the limit is {limit:bytes} "
        "({setting}). Send an access token with it."
    )
    TOO_MANY_BODY_VALUES = (
        "[[The request's JSON has {amount:,} values, and the limit is {limit:,} ({setting}). Send "
        "less at once.]]"
    )
    NOT_JSON = "[[The request's {part} is not JSON in UTF-8, or is nested too deeply.]]"
    WRONG_CONTENT_TYPE = "[[Send the request as `Content-Type: application/json`.]]"
    BAD_FILE_MAP = "[[The map must give the file {part!r} a list of paths to null variables.]]"
    NOT_A_GRAPHQL_REQUEST = "[[Send one JSON object, whose `query` is a string.]]"
    WRONG_PARAMETER_TYPE = "[[`{parameter}` must be a JSON {type}, or null.]]"
    BAD_PERSISTED_QUERY = "[[A persisted query has version 1, and the SHA-256 hash of its text.]]"
    MUTATION_NEEDS_POST = "[[Send a mutation with POST.]]"
    SUBSCRIPTION_NEEDS_WEBSOCKET = (
        "[[Subscriptions go over a WebSocket, with graphql-transport-ws.]]"
    )
    OPERATION_NEEDS_HTTP = "[[Send queries and mutations over HTTP.]]"
    TOO_MANY_SUBSCRIPTIONS = (
        "[[With this one, your account has {amount:,} subscriptions, and the limit is {limit:,} "
        "({setting}). End one.]]"
    )
    OPERATION_TOO_LONG = (
        "[[The query has {amount:,} characters, and the limit is {limit:,} ({setting}). Pass long "
        "values as variables.]]"
    )
    TOO_MANY_QUERY_TOKENS = (
        "[[Counted so far, the query has {amount:,} tokens, and the limit is {limit:,} "
        "({setting}). Pass long values as variables.]]"
    )
    QUERY_TOO_DEEP = (
        "[[The query has {amount:,} levels, and the limit is {limit:,} ({setting}). Nest it less "
        "deeply.]]"
    )
    TOO_MANY_FIELDS = (
        "[[Counted so far, the query has {amount:,} fields, and the limit is {limit:,} "
        "({setting}). Ask for fewer.]]"
    )
    FIELD_REPEATED = (
        "[[Counting each repeat of `{selection}` as one, the query has {amount:,} aliases, and the "
        "limit is {limit:,} ({setting}). Ask for it once.]]"
    )
    TOO_MANY_ALIASES = (
        "[[Counted so far, the query has {amount:,} aliases, and the limit is {limit:,} "
        "({setting}). Send several requests.]]"
    )
    QUERY_TOO_COSTLY = (
        "[[Counted so far, the query has {amount:,} points, and the limit is {limit:,} "
        "({setting}). Ask for smaller pages, or nest fewer lists.]]"
    )
    TOO_MANY_PAID_SEARCHES = (
        "[[Counted so far, the query has {amount:,} searches, and the limit is {limit:,} "
        "({setting}). Send several requests.]]"
    )
    NO_SUCH_TOOL = "[[There is no such tool. Use one of {tools}.]]"
    BAD_TOOL_ARGUMENTS = "[[{cause} Call it again; its arguments are {arguments}.]]"

    # The console's pages and forms.
    NO_SUCH_PAGE = "There is no such page."
    FORM_FROM_ELSEWHERE = "This form was sent from another site."
    FORM_EXPIRED = "This form has expired. Send it again."
    FORM_IN_DOUBT = (
        "This form was sent before, and its answer was lost. Check what it did before you send it "
        "again."
    )
    FORM_UNREADABLE = "The form could not be read, or has too many files."
    NOT_A_NUMBER = "Write a whole number."
    NUMBER_TOO_LARGE = "That number is too large."
    NOT_A_DATE = "Write a date, such as 2030-01-31."
    NOT_AN_OPTION = "Choose one of the options."
