"""Every field of the schema against every kind of caller. A new field fails until it has a row."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import compress
from types import SimpleNamespace

import pytest
from graphql import build_schema, get_named_type, is_leaf_type, is_object_type
from websockets.exceptions import ConnectionClosed

from api.graphql.schema import schema
from tests.support.client import User, in_hours, outcome
from tests.support.installation import Installation
from tests.support.sockets import COMMENTS, COMMITS, PROGRESS, socket_of
from tests.support.words import fresh_word

pytestmark = pytest.mark.quick

# "scoped", "read-only" and "other book" are tokens of the owner's; the last is for another team.
OWNER = {"OWNER"}
MANAGERS = OWNER | {"ADMIN"}
WRITERS = MANAGERS | {"WRITER", "scoped"}
MEMBERS = WRITERS | {"EDITOR", "read-only"}
FULL_ACCESS = MANAGERS | {"WRITER", "EDITOR", "outsider", "operator"}
SIGNED_IN = MEMBERS | FULL_ACCESS | {"other book"}
ANYONE = SIGNED_IN | {"anonymous"}
NOBODY = set()

ASK = 'semanticSearch(input: {bookToken: "$book", query: "sea"})'
FIND = 'searchContent(input: {bookToken: "$book", query: "sea"})'
ANSWER = 'answer(input: {bookToken: "$book", question: "sea"})'
SIMILAR = 'similarPassages(input: {fileToken: "$file", paragraph: 1})'
TEAM, BOOK = 'team(token: "$team")', 'book(token: "$book")'
FILE, SKILL = 'file(token: "$file")', 'file(token: "$skill")'
CITE = 'citation(fileToken: "$file", paragraph: 1)'
CHANGED = [BOOK, "diff", "nodes"]
AUTHOR = OWNER | {"scoped", "read-only"}
COMMENTERS = MEMBERS - {"read-only"}
ALL_USAGE = "usage(by: [DAY, MEMBER, BOOK])"

# The way to a value of a type, then its fields and who gets a value from them.
READS = [
    ("Query", [], {"viewer": SIGNED_IN, "teams": SIGNED_IN, "accessTokens": FULL_ACCESS}),
    ("Query", [], {TEAM: MEMBERS, BOOK: MEMBERS, 'file(token: "$file")': MEMBERS}),
    ("Query", [], {ASK: MEMBERS, FIND: MEMBERS}),
    ("User", ["viewer"], {"id token email": SIGNED_IN}),
    ("AccessToken", ["accessTokens", "nodes"], {"id token name fullAccess readOnly": FULL_ACCESS}),
    ("AccessToken", ["accessTokens", "nodes"], {"createdAt lastUsedAt": FULL_ACCESS}),
    ("AccessToken", ["accessTokens", "nodes"], {"bookTokens expiresAt": OWNER}),
    ("Team", [TEAM], {"id token name creditBalance viewerRole members books": MEMBERS}),
    ("Team", [TEAM], {"ledger auditLog invitations": MANAGERS, ALL_USAGE: MANAGERS}),
    ("Member", [TEAM, "members(first: 1)", "nodes"], {"role joinedAt user weeklyCredits": MEMBERS}),
    ("Member", [TEAM, "members(first: 1)", "nodes"], {"spentThisWeek": MANAGERS | {"scoped", "read-only"}}),
    ("Invitation", [TEAM, "invitations", "nodes"], {"id token email role expiresAt": MANAGERS}),
    ("Invitation", [TEAM, "invitations", "nodes"], {"secret": NOBODY, "mailStatus mailFailure": MANAGERS}),
    ("LedgerEntry", [TEAM, "ledger(first: 99)", "nodes"], {"id token kind amount user book": MANAGERS}),
    ("LedgerEntry", [TEAM, "ledger(first: 99)", "nodes"], {"balanceAfter createdAt expiresAt": MANAGERS}),
    ("Usage", [TEAM, ALL_USAGE, "nodes"], {"day user book bookToken searches synopses answers credits": MANAGERS}),
    ("AuditEvent", [TEAM, "auditLog", "nodes"], {"action actor subject detail createdAt": MANAGERS}),
    ("Book", [BOOK], {"id token title kind createdAt restricted team head index": MEMBERS}),
    ("Book", [BOOK], {"commits files": MEMBERS, 'file(path: "a.md")': MEMBERS, "namedMembers": MANAGERS}),
    ("Commit", [BOOK, "head"], {"id token number message createdAt author book": MEMBERS}),
    ("File", [FILE], {"content paragraphs paragraphCount outline title": MEMBERS}),
    ("File", [SKILL], {"id token path confidential erased namesakes book": MEMBERS}),
    ("File", [SKILL], {"content paragraphs paragraphCount outline": MANAGERS, "title": NOBODY}),
    ("OutlineEntry", [SKILL, "outline"], {"paragraph level title": MANAGERS}),
    ("Commit", [BOOK, "head"], {"accessToken through": MEMBERS}),
    ("Book", [BOOK], {"deletedFiles": MEMBERS}),
    ("Paragraph", [SKILL, "paragraphs"], {"number text kind headings leadIn html": MANAGERS}),
    ("Book", [BOOK], {"authorName description counts diff drafts notes threads": MEMBERS}),
    ("Counts", [BOOK, "counts"], {"words characters": MEMBERS}),
    ("File", [FILE], {"counts commit history threads": MEMBERS}),
    ("File", [SKILL], {"counts deletedIn": NOBODY}),
    ("FileChange", CHANGED, {"kind fileToken path oldPath paragraphChanges": MEMBERS}),
    ("ParagraphChange", [*CHANGED, "paragraphChanges", "nodes"], {"kind oldNumber newNumber segments": MEMBERS}),
    ("Segment", [*CHANGED, "paragraphChanges", "nodes", "segments"], {"kind text": MEMBERS}),
    ("Query", [], {CITE: MEMBERS, 'citation(fileToken: "$skill", paragraph: 1)': MANAGERS}),
    ("Citation", [CITE], {"cited present": MEMBERS}),
    ("Place", [CITE, "... on Citation", "cited"], {"paragraph text file": MEMBERS}),
    ("Draft", [BOOK, "drafts", "nodes"], {"id token path fileToken savedAt content baseCommit": AUTHOR}),
    ("Draft", [BOOK, "drafts", "nodes"], {"version newPath message": AUTHOR}),
    ("Note", [BOOK, "notes", "nodes"], {"id token createdAt body author accessToken through": MEMBERS}),
    ("Thread", [SKILL, "threads", "nodes"], {"id token fileToken path isResolved quote anchor comments": MANAGERS}),
    ("Anchor", [FILE, "threads", "nodes", "anchor"], {"start end paragraph": MEMBERS}),
    ("Comment", [SKILL, "threads", "nodes", "comments", "nodes"], {"id token createdAt body author": MANAGERS}),
    ("Comment", [SKILL, "threads", "nodes", "comments", "nodes"], {"accessToken through": MANAGERS}),
    ("IndexStatus", [BOOK, "index"], {"state paragraphsDone paragraphsTotal deferred": MEMBERS}),
    ("IndexStatus", [BOOK, "index"], {"paragraphsRefused": MEMBERS, "failure": NOBODY}),
    ("SemanticHits", [ASK], {"hits index unindexedBooks creditsCharged corrections": MEMBERS}),
    ("SemanticHit", [ASK, "... on SemanticHits", "hits"], {"bookToken fileToken commitToken": MEMBERS}),
    ("SemanticHit", [ASK, "... on SemanticHits", "hits"], {"path paragraph passage score": MEMBERS}),
    ("SemanticHit", [ASK, "... on SemanticHits", "hits"], {"current heading pointer highlights": MEMBERS}),
    ("SemanticHit", [ASK, "... on SemanticHits", "hits"], {"prose scene citation": MEMBERS}),
    ("SemanticHit", [ASK, "... on SemanticHits", "hits"], {"id kind headings leadIn html others": MEMBERS}),
    ("SemanticHit", [ASK, "... on SemanticHits", "hits"], {"fileTitle bookTitle": MEMBERS}),
    ("Correction", [ASK.replace('"sea"', '"setled"'), "... on SemanticHits", "corrections"], {"asked tried": MEMBERS}),
    ("Book", [BOOK], {"scenes synopsisProgress": MEMBERS}),
    ("Scene", [BOOK, "scenes", "nodes"], {"fileToken path heading firstParagraph lastParagraph": MEMBERS}),
    ("Scene", [BOOK, "scenes", "nodes"], {"text synopsis synopsisToken stale byModel": MEMBERS}),
    ("Book", [BOOK], {"unplacedSynopses": MEMBERS}),
    ("UnplacedSynopsis", [BOOK, "unplacedSynopses", "nodes"], {"token fileToken text": MEMBERS}),
    ("SynopsisProgress", [BOOK, "synopsisProgress"], {"total described leftToModel auto": MEMBERS}),
    ("SynopsisProgress", [BOOK, "synopsisProgress"], {"price cost": MEMBERS, "pause": NOBODY}),
    ("Highlight", [ASK, "... on SemanticHits", "hits", "highlights"], {"start end": MEMBERS}),
    ("ContentMatches", [FIND], {"totalCount files matches pageInfo": MEMBERS}),
    ("FileMatchCount", [FIND, "... on ContentMatches", "files"], {"bookToken fileToken path count": MEMBERS}),
    ("ContentMatch", [FIND, "... on ContentMatches", "matches"], {"bookToken fileToken path line": MEMBERS}),
    ("ContentMatch", [FIND, "... on ContentMatches", "matches"], {"text before after paragraph citation": MEMBERS}),
    ("ContentMatch", [FIND, "... on ContentMatches", "matches"], {"pointer start end fileStart fileEnd current": MEMBERS}),
    ("ContentMatches", [FIND], {"spellings structuredCount": MEMBERS}),
    ("Spelling", [FIND, "... on ContentMatches", "spellings"], {"text count": MEMBERS}),
    ("ContentMatch", [FIND, "... on ContentMatches", "matches"], {"frontMatter": MEMBERS}),
    ("SemanticHit", [ASK, "... on SemanticHits", "hits"], {"frontMatter": MEMBERS}),
    ("FrontMatter", [FIND, "... on ContentMatches", "matches", "frontMatter"], {"title tags status": MEMBERS}),
    ("Query", [], {'node(id: "$book")': MEMBERS, "prices": SIGNED_IN}),
    ("Prices", ["prices"], {"search precise answer": SIGNED_IN}),
    ("User", ["viewer"], {"displayName": SIGNED_IN}),
    ("AccessToken", ["accessTokens", "nodes"], {"clientId": NOBODY}),
    ("Book", [BOOK], {"updatedAt": MEMBERS, 'contentMatches(query: "sea")': MEMBERS}),
    ("Team", [TEAM], {"rules memories skills": MEMBERS, 'contentMatches(query: "sea")': MEMBERS}),
    ("Rule", [TEAM, "rules", "nodes"], {"title version file text retired mandatory": MEMBERS}),
    ("Memory", [TEAM, "memories", "nodes"], {"title version file text retired settledBy settledOn": MEMBERS}),
    ("Skill", [TEAM, "skills", "nodes"], {"title version file retired": MEMBERS, "text description": NOBODY}),
    ("Query", [], {"signInOptions": ANYONE}),
    ("SignInOptions", ["signInOptions"], {"sendsMail openSignUp": ANYONE, "singleSignOnUrl": NOBODY}),
    ("User", ["viewer"], {"addressIsProved disabled": SIGNED_IN}),
    ("Team", [TEAM], {"creditsAreLow warnBelow requiresSso questionsKeptDays": MEMBERS, "domain": NOBODY}),
    ("Team", [TEAM], {"monthlyAllowance groups knowledgeGaps neverFound": MANAGERS}),
    ("Group", [TEAM, "groups", "nodes"], {"id token name members": MANAGERS}),
    ("Group", ['book(token: "$restricted")', "namedGroups"], {"name": MANAGERS}),
    ("Book", [BOOK], {"namedGroups": MEMBERS}),
    ("Gap", [TEAM, "knowledgeGaps", "nodes"], {"times reported bookToken questions asked": MANAGERS}),
    ("Team", [TEAM], {"unjudgedQuestions": MANAGERS, "answersEnabled": MEMBERS}),
    ("AskedQuestion", [TEAM, "knowledgeGaps", "nodes", "asked"], {"token text times verdict reported bestHit": MANAGERS}),
    ("Query", [], {ANSWER: MEMBERS}),
    ("Answer", [ANSWER], {"verdict text sources nearest rephrasings scenesRead": MEMBERS}),
    ("Answer", [ANSWER], {"paragraphsRead index unindexedBooks creditsCharged questionToken": MEMBERS}),
    ("AnswerSource", [ANSWER, "... on Answer", "sources"], {"hit quote": MEMBERS}),
    ("Book", [BOOK], {"names suggestedNames mentionTable": MEMBERS}),
    ("Book", [BOOK], {"echoes": MEMBERS}),
    ("Name", [BOOK, "names", "nodes"], {"token name kind aliases excluding": MEMBERS}),
    ("SuggestedName", [BOOK, "suggestedNames", "nodes"], {"name kind aliases excluding mentions": MEMBERS}),
    ("MentionTable", [BOOK, "mentionTable"], {"chapters rows": MEMBERS}),
    ("Chapter", [BOOK, "mentionTable", "chapters"], {"fileToken path": MEMBERS}),
    ("NameMentions", [BOOK, "mentionTable", "rows", "nodes"], {"name total counts first last": MEMBERS}),
    ("Appearance", [BOOK, "mentionTable", "rows", "nodes", "first"], {"fileToken path paragraph citation": MEMBERS}),
    ("Echo", [BOOK, "echoes", "nodes"], {"similarity earlier later": MEMBERS}),
    ("Query", [], {SIMILAR: MEMBERS, SIMILAR.replace("$file", "$skill"): NOBODY}),
    ("SimilarPassages", [SIMILAR], {"hits index": MEMBERS}),
    ("SemanticHits", [ASK], {"questionToken": MEMBERS}),
    ("AuditEvent", [TEAM, "auditLog", "nodes"], {"subjectName": NOBODY}),
]  # fmt: skip

PASSWORD = "long enough"


def invitation(world, email):
    selection = "... on Invitation { token secret }"
    values = {"teamToken": world.team, "email": email, "role": "EDITOR"}
    return world.owner.call("createInvitation", selection, **values)


def new_email():
    return f"{fresh_word()}@example.org"


def spare_member(world):
    member = world.owner.add(world.team, world.pasaje.user(), "EDITOR")
    return {"teamToken": world.team, "userToken": member.token}


def invitation_elsewhere(world, user):
    host = world.pasaje.user()
    return {"secret": host.invite(host.new_team(), user.email or new_email(), "EDITOR")}


def new_group(owner, team):
    return owner.call("saveGroup", "... on Group { token }", teamToken=team, name=fresh_word())[
        "token"
    ]


def team_to_delete(world, _):
    team = world.owner.new_team()
    for role in ("ADMIN", "WRITER", "EDITOR"):
        world.owner.add(team, world.users[role], role)
    return {"teamToken": team}


def token_to_revoke(world, user):
    maker = user if user in [world.users[who] for who in FULL_ACCESS] else world.owner
    return {"token": maker.with_token().access_token}


def own_draft(world, user):
    path = f"{fresh_word()}.md"
    outcome(user.save_draft, world.book, path, "a")
    return {"bookToken": world.book, "path": path}


def synopsis_to_remove(world, _):
    world.owner.describe(world.book, "a.md", 1, 1, "a")  # As putSynopses writes it.
    return {
        "bookToken": world.book,
        "synopsisToken": world.owner.scenes(world.book)[0]["synopsisToken"],
    }


def kept_question(world, _):
    asked = world.owner.answer(world.book, "parking", "... on Answer { questionToken }")
    return {"teamToken": world.team, **asked}


# Who may call each mutation, and its input for a caller.
WRITES = {
    "signIn": (ANYONE, lambda w, u: {"email": w.with_password, "password": PASSWORD}),
    "signUp": (NOBODY, lambda w, u: {"email": new_email(), "password": PASSWORD}),
    "joinWithInvitation": (ANYONE, lambda w, u: {"secret": invitation(w, new_email())["secret"], "password": PASSWORD}),
    "changePassword": (FULL_ACCESS, lambda w, u: {"newPassword": PASSWORD}),
    "createAccessToken": (FULL_ACCESS, lambda w, u: {"name": "a"}),
    "revokeAccessToken": (FULL_ACCESS, token_to_revoke),
    "createTeam": (FULL_ACCESS, lambda w, u: {"name": "a"}),
    "renameTeam": (MANAGERS, lambda w, u: {"teamToken": w.team, "name": "a"}),
    "deleteTeam": (OWNER, team_to_delete),
    "createInvitation": (MANAGERS, lambda w, u: {"teamToken": w.team, "email": new_email(), "role": "ADMIN"}),
    "revokeInvitation": (MANAGERS, lambda w, u: {"teamToken": w.team, "invitationToken": invitation(w, new_email())["token"]}),
    "resendInvitation": (MANAGERS, lambda w, u: {"teamToken": w.team, "invitationToken": invitation(w, new_email())["token"]}),
    "acceptInvitation": (FULL_ACCESS, invitation_elsewhere),
    "removeMember": (MANAGERS, lambda w, u: spare_member(w)),
    "setMemberRole": (MANAGERS, lambda w, u: {**spare_member(w), "role": "ADMIN"}),
    "setMemberCap": (MANAGERS, lambda w, u: {**spare_member(w), "weeklyCredits": 1}),
    "grantCredits": ({"operator"}, lambda w, u: {"teamToken": w.team, "amount": 1}),
    "createBook": (WRITERS, lambda w, u: {"teamToken": w.team, "title": "a"}),
    "renameBook": (MANAGERS | {"scoped"}, lambda w, u: {"bookToken": w.book, "title": "a"}),
    "deleteBook": (MANAGERS, lambda w, u: {"bookToken": w.owner.new_book(w.team)}),
    "setBookAccess": (MANAGERS, lambda w, u: {"bookToken": w.book, "restricted": False}),
    "commitFiles": (WRITERS, lambda w, u: {"bookToken": w.book, "message": "a", "changes": [{"path": "b.md", "content": ""}]}),
    "importBook": (WRITERS, lambda w, u: {"teamToken": w.team, "files": [{"path": "a.md", "base64": "QQ=="}]}),
    "importFiles": (WRITERS, lambda w, u: {"bookToken": w.book, "files": [{"path": "i.md", "base64": "QQ=="}]}),
    "retryIndex": (WRITERS, lambda w, u: {"bookToken": w.book}),
    "appendToFile": (WRITERS, lambda w, u: {"bookToken": w.book, "path": "a.md", "content": "!"}),
    "editFile": (WRITERS, lambda w, u: {"bookToken": w.book, "path": "a.md", "oldString": "#", "newString": "#"}),
    "editFiles": (WRITERS, lambda w, u: {"bookToken": w.book, "edits": [{"path": "a.md", "oldString": "#", "newString": "#"}]}),
    "undoCommit": (WRITERS, lambda w, u: {"bookToken": w.book, "commit": w.owner.write(w.book, {f"{fresh_word()}.md": "Undone."})}),
    "moveFolder": (WRITERS, lambda w, u: {"bookToken": w.owner.new_book(w.team, {"a/a.md": ""}), "path": "a", "newPath": "b"}),
    "restoreFile": (WRITERS, lambda w, u: {"bookToken": w.book, "fileToken": w.file, "commit": w.owner.head(w.book)}),
    "restoreBook": (WRITERS, lambda w, u: {"bookToken": w.book, "commit": w.owner.head(w.book)}),
    "replaceText": (WRITERS, lambda w, u: {"bookToken": w.book, "find": "a", "replacement": "b", "preview": True}),
    "saveDraft": (WRITERS, lambda w, u: {"bookToken": w.book, "path": f"{fresh_word()}.md", "content": "a"}),
    "discardDraft": (WRITERS, own_draft),
    "commitDraft": (WRITERS, lambda w, u: {**own_draft(w, u), "message": "a"}),
    "createNote": (COMMENTERS, lambda w, u: {"bookToken": w.book, "body": "a"}),
    "updateNote": (AUTHOR & COMMENTERS, lambda w, u: {"noteToken": w.owner.note(w.book), "body": "a"}),
    "deleteNote": (MANAGERS | {"scoped"}, lambda w, u: {"noteToken": w.owner.note(w.book)}),
    "createThread": (COMMENTERS, lambda w, u: {"bookToken": w.book, "path": "a.md", "quote": "Sea", "body": "a"}),
    "addComment": (COMMENTERS, lambda w, u: {"threadToken": w.owner.comment(w.book, "a.md", "Sea")[0], "body": "a"}),
    "setThreadResolved": (COMMENTERS, lambda w, u: {"threadToken": w.owner.comment(w.book, "a.md", "Sea")[0], "resolved": True}),
    "deleteComment": (MANAGERS | {"scoped"}, lambda w, u: {"commentToken": w.owner.comment(w.book, "a.md", "Sea")[1]}),
    "putSynopses": (WRITERS, lambda w, u: {"bookToken": w.book, "synopses": [{"path": "a.md", "firstParagraph": 1, "lastParagraph": 1, "text": "a"}]}),
    "removeSynopsis": (WRITERS, synopsis_to_remove),
    "setAutoSynopses": (MANAGERS, lambda w, u: {"bookToken": w.book, "enabled": False}),
    "setFileConfidential": (MANAGERS, lambda w, u: {"bookToken": w.book, "path": "a.md", "confidential": False}),
    "setDisplayName": (FULL_ACCESS, lambda w, u: {"displayName": "a"}),
    "createRule": (MANAGERS, lambda w, u: {"teamToken": w.team, "title": fresh_word(), "text": "a", "mandatory": True}),
    "setRule": (WRITERS, lambda w, u: {"fileToken": w.owner.file(w.book, "rules/r.md")["token"], "retired": False}),
    "proposeMemory": (WRITERS, lambda w, u: {"teamToken": w.team, "title": fresh_word(), "text": "a"}),
    "acceptMemory": (MANAGERS | {"WRITER"}, lambda w, u: {"fileToken": w.owner.file(w.book, "memories/m.md")["token"]}),
    "setLanguage": (FULL_ACCESS, lambda w, u: {"language": "es"}),
    "resetPassword": (ANYONE, lambda w, u: {"secret": w.pasaje.run(w.pasaje.services.links.issue_reset, w.pasaje.user().email), "password": PASSWORD}),
    "inviteMany": (MANAGERS, lambda w, u: {"teamToken": w.team, "people": new_email(), "role": "EDITOR"}),
    "saveGroup": (MANAGERS, lambda w, u: {"teamToken": w.team, "name": fresh_word()}),
    "deleteGroup": (MANAGERS, lambda w, u: {"teamToken": w.team, "groupToken": new_group(w.owner, w.team)}),
    "setAllowance": ({"operator"}, lambda w, u: {"teamToken": w.team, "credits": 1}),
    "setCreditWarning": (MANAGERS, lambda w, u: {"teamToken": w.team, "warnBelow": 1}),
    "setSingleSignOn": (OWNER, lambda w, u: {"teamToken": w.team, "required": False}),
    "keepQuestions": (OWNER, lambda w, u: {"teamToken": w.team, "days": 7}),
    "markUnanswered": (SIGNED_IN, lambda w, u: {"questionToken": "any"}),
    "checkQuestion": (MANAGERS, kept_question),
    "dismissQuestion": (MANAGERS, kept_question),
    "putNames": (WRITERS, lambda w, u: {"bookToken": w.book, "names": [{"name": fresh_word()}]}),
    "removeName": (WRITERS, lambda w, u: {"bookToken": w.book, "nameToken": w.owner.put_names(w.book, fresh_word())[0]["token"]}),
    "setAnswers": (MANAGERS, lambda w, u: {"teamToken": w.team, "enabled": True}),
    "purgeFile": (MANAGERS, lambda w, u: {"bookToken": w.owner.new_book(w.team, {"a.md": ""}), "path": "a.md"}),
}  # fmt: skip

# They concern no team. Who gets past the check of access, to what this server then answers.
ACCOUNTS = {
    'requestPasswordReset(input: {email: "a@example.org"})': (ANYONE, "INVALID"),
    "requestAddressProof": (FULL_ACCESS, "INVALID"),
    'proveAddress(input: {secret: "a"})': (FULL_ACCESS, "NOT_FOUND"),
    'deleteAccount(input: {email: "a@example.org"})': (FULL_ACCESS, "INVALID"),
    'setAccountDisabled(input: {email: "no@example.net", disabled: true})': (
        {"operator"},
        "NOT_FOUND",
    ),
}

SUBSCRIPTIONS = {
    "indexProgress": PROGRESS,
    "commitAdded": COMMITS,
    "commentAdded": COMMENTS,
    "answerProgress": """subscription($b: ID!) {
        answerProgress(input: {bookToken: $b, question: "sea"}) { stage } }""",
}

# Fields of these only unwrap what another field has given, and that one has a row.
WRAPPERS = {
    "Session": {"secret", "expiresAt", "user"},
    "NewAccessToken": {"secret", "accessToken"},
    "Import": {"book", "change", "report", "taken", "left"},
    "ReportLine": {"source", "paths", "note", "reasons", "warning"},
    "BookChange": {"commit", "skipped"},
    "Replacement": {"count", "skipped", "commit", "baseCommit", "files", "changes", "nearMisses"},
    "NearMisses": {
        "total",
        "inAWord",
        "otherCase",
        "otherAccents",
        "inAnAddress",
        "formatting",
        "excluded",
    },
    "StoredNames": {"names"},
    "ReplacedText": {
        "key",
        "fileToken",
        "path",
        "paragraph",
        "line",
        "before",
        "found",
        "after",
        "replacement",
    },
    "Done": {"done"},
    "AnswerProgress": {"stage", "hits", "rephrasings", "answer"},
    "QuestionCheck": {"verdict", "bestHit", "creditsCharged"},
    "InvitedLines": {"lines"},
    "InvitedLine": {"line", "text", "invitation", "error"},
    "Removed": {"id", "token"},
    "FileEdits": {"commit", "edits"},
    "AppliedEdit": {"path", "count", "left", "paragraphs"},
    "CommentEvent": {"comment", "thread"},
    "UserError": {"code", "reason", "values", "message", "field", "conflict"},
    "MergeConflict": {"lastCommit", "paragraphs"},
    "ParagraphConflict": {"path", "paragraph", "base", "theirs", "mine"},
    "Connection": {"edges", "nodes", "pageInfo", "totalCount"},
    "Edge": {"cursor", "node"},
    "PageInfo": {"hasNextPage", "hasPreviousPage", "startCursor", "endCursor"},
}

TYPES = build_schema(str(schema)).type_map


def split(fields):
    return [fields] if "(" in fields else fields.split()


def name_of(field):
    return field.partition("(")[0]


def make_world(pasaje):
    owner = pasaje.user()
    team = owner.allow_answers(pasaje.team(owner, credits=10_000))
    pasaje.operator.grant(team, 5, expiresAt=in_hours(1))
    owner.set_cap(team, owner, 10_000)
    files = {"a.md": "Sea", "c.map": '["Sea"]', "skills/b.md": "# Fee\n\nDue:\n\n- Ten"}
    files["rules/r.md"] = (
        "---\ntitle: Sea\ntags: [a]\nstatus: active\n---\nSea rule. These:\n\n- Oars"
    )
    files["memories/m.md"] = "---\ndate: 2026-01-01\nsettled_by: Irene\n---\nSettled."
    files["twice.md"] = (
        "So Irene rowed to the far rocks, and back again in the dark, with no lamp to steer by.\n\n"
        * 3
    )
    about = {"authorName": "Anonymous", "description": "Rules."}
    book = owner.new_book(team, files, "KNOWLEDGE", **about)
    owner.write(book, {"a.md": "Sea\n\nCut."})
    owner.describe(book, "a.md", 2, 2, "Unplaced.")
    owner.write(book, {"a.md": "# Sea"})
    owner.describe(book, "a.md", 1, 1)
    owner.save_draft(owner.indexed(book), "a.md", "# Seas", newPath="z.md", message="Seas")
    owner.note(book)
    owner.put_names(book, "Sea")
    owner.comment(book, "a.md", "Sea")
    owner.comment(book, "skills/b.md", "Fee")
    owner.call("keepQuestions", teamToken=team, days=7)
    owner.ask(book, "sea")
    owner.answer(book, "parking")
    pasaje.operator.call("setAllowance", teamToken=team, credits=1)
    restricted, group = owner.new_book(team), new_group(owner, team)
    owner.call("setBookAccess", bookToken=restricted, restricted=True, groupTokens=[group])
    with_password = pasaje.user()
    with_password.call("changePassword", newPassword=PASSWORD)
    users = {
        "OWNER": owner,
        **{role: owner.add(team, pasaje.user(), role) for role in ("ADMIN", "WRITER", "EDITOR")},
        "scoped": owner.with_token(expiresAt=in_hours(1)),
        "read-only": owner.with_token(readOnly=True),
        "other book": owner.with_token(bookTokens=[owner.new_book(owner.new_team())]),
        "outsider": pasaje.user(),
        "operator": pasaje.user(is_operator=True),
        "anonymous": User(pasaje.url),
    }
    assert users.keys() == ANYONE
    world = SimpleNamespace(pasaje=pasaje, owner=owner, users=users, team=team, book=book)
    world.file, world.skill = (owner.file(book, path)["token"] for path in ("a.md", "skills/b.md"))
    world.with_password, world.restricted = with_password.email, restricted
    invitation(world, new_email())
    pasaje.sql("UPDATE invitations SET mail_status = 'FAILED', mail_failure = '550 No such user'")
    return world


@pytest.fixture(scope="module")
def pasaje(postgres, model):
    with Installation(postgres, model, chat_url=model.url) as pasaje:
        yield pasaje


@pytest.fixture(scope="module")
def world(pasaje):
    return make_world(pasaje)


@pytest.fixture(scope="module")
def changing_world(pasaje):
    return make_world(pasaje)


def values_at(value, key):
    """Every value under that key, at any depth, that is neither null nor a refusal."""
    if isinstance(value, list):
        return [found for item in value for found in values_at(item, key)]
    if not isinstance(value, dict):
        return []
    if key in value:
        return [] if value[key] in (None, {"__typename": "UserError"}) else [value[key]]
    return values_at(list(value.values()), key)


def test_every_field_has_a_row():
    covered = {("Mutation", "signOut"), *(("Subscription", name) for name in SUBSCRIPTIONS)}
    covered |= {("Mutation", name_of(name)) for name in (*WRITES, *ACCOUNTS)}
    covered |= {
        (kind, name_of(one)) for kind, _, row in READS for fields in row for one in split(fields)
    }
    in_schema = set()
    for kind in filter(is_object_type, TYPES.values()):
        wrapped = next(
            (fields for name, fields in WRAPPERS.items() if kind.name.endswith(name)), ()
        )
        if not kind.name.startswith("__"):
            in_schema |= {(kind.name, name) for name in kind.fields if name not in wrapped}
    assert in_schema == covered


@pytest.mark.parametrize(("kind", "way", "row"), READS, ids=[row[0] for row in READS])
def test_who_reads_what(world, kind, way, row):
    for fields, allowed in row.items():
        aliased = {}
        for number, field in enumerate(split(fields)):
            is_leaf = is_leaf_type(get_named_type(TYPES[kind].fields[name_of(field)].type))
            aliased[f"field{number}"] = field if is_leaf else f"{field} {{ __typename }}"
        selection = " ".join(f"{alias}: {field}" for alias, field in aliased.items())
        steps = reversed(["query", *way, f"... on {kind}"])
        text = reduce(lambda inner, step: f"{step} {{ {inner} }}", steps, selection)
        for name in ("team", "book", "file", "skill", "restricted"):
            text = text.replace(f"${name}", getattr(world, name))
        replies = {who: user.post(text).json() for who, user in world.users.items()}
        assert "requestId" not in str(replies)
        for alias, field in aliased.items():
            readers = {who for who, reply in replies.items() if values_at(reply.get("data"), alias)}
            assert (field, readers) == (field, allowed)


@pytest.mark.parametrize("mutation", WRITES)
def test_who_changes_what_and_what_the_rest_are_told(changing_world, mutation):
    allowed, make_input = WRITES[mutation]
    is_about_the_team = not allowed >= FULL_ACCESS and mutation != "signUp"
    results, expected = {}, {}
    for who, user in changing_world.users.items():
        results[who] = outcome(user.call, mutation, **make_input(changing_world, user))
        if who in allowed:
            expected[who] = "INVALID" if mutation == "resendInvitation" else "OK"  # No mail here.
        elif who == "anonymous" and mutation != "signUp":
            expected[who] = "UNAUTHENTICATED"
        else:
            expected[who] = "NOT_FOUND" if is_about_the_team and who not in MEMBERS else "FORBIDDEN"
    assert results == expected


@pytest.mark.parametrize("mutation", ACCOUNTS)
def test_who_may_try_what_concerns_an_account(changing_world, mutation):
    allowed, answer = ACCOUNTS[mutation]
    for who, user in changing_world.users.items():
        code = user.query(f"mutation {{ r: {mutation} {{ ... on UserError {{ code }} }} }}")["r"][
            "code"
        ]
        refusal = "UNAUTHENTICATED" if who == "anonymous" else "FORBIDDEN"
        assert (who, code) == (who, answer if who in allowed else refusal)


@pytest.mark.parametrize("field", SUBSCRIPTIONS)
def test_who_subscribes(changing_world, field):
    owner, book = changing_world.owner, changing_world.book

    def work():
        owner.write(book, {"s.md": fresh_word()})
        owner.comment(book, "a.md", "Sea")

    def follows(user):
        try:
            with socket_of(user) as socket:
                socket.start(SUBSCRIPTIONS[field], b=book)
                return socket.next_while(work) != "NOT_FOUND"
        except ConnectionClosed:
            return False

    users = changing_world.users
    with ThreadPoolExecutor(len(users)) as pool:
        assert set(compress(users, pool.map(follows, users.values()))) == MEMBERS


def test_who_signs_out(pasaje):
    users = make_world(pasaje).users
    done = {who: user.query("mutation { signOut { __typename } }") for who, user in users.items()}
    assert {who for who, data in done.items() if values_at(data, "signOut")} == SIGNED_IN
    assert not any(users[who].is_signed_in for who in SIGNED_IN)
