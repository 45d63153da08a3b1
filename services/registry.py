"""Builds all the services, for the interfaces to call."""

from models.database import Database
from services.accounts.oauth import Grants
from services.accounts.receipts import Receipts
from services.accounts.sessions import AccountLinks, Sessions
from services.accounts.single_sign_on import IdentityProvider, SingleSignOn
from services.accounts.tokens import Tokens
from services.accounts.users import AccountClosure, Users
from services.answers.answers import Answers
from services.answers.gaps import Gaps
from services.books.books import BookAdministration, Library, Statistics
from services.books.citations import Citations
from services.books.confidential import ConfidentialFiles
from services.books.files import FilePages, Files
from services.books.history import History
from services.books.paragraphs import Paragraphs
from services.chat import ChatClient
from services.comments import Notes, Threads
from services.commits.commits import Commits
from services.commits.drafts import Drafts
from services.commits.operations import FileOperations, Purger
from services.commits.replacing import FindAndReplace
from services.commits.restoring import Restorer
from services.commits.string_edits import StringEdits
from services.credits.ledger import Ledger
from services.credits.usage import Budget, Usage
from services.exporting import Exporter
from services.importing.imports import Imports
from services.indexing.model import Model
from services.indexing.status import Indexes
from services.knowledge import Knowledge
from services.limits import Limits
from services.names import Names
from services.nodes import Nodes
from services.pandoc import FindPandoc
from services.scenes.automatic import AutomaticSynopses
from services.scenes.scenes import Scenes
from services.scenes.synopses import Synopses
from services.search.cache import Cache, CacheInvalidator
from services.search.echoes import Echoes
from services.search.labels import FileLabels
from services.search.literal import LiteralSearch
from services.search.loading import IndexLoader
from services.search.mentions import Mentions
from services.search.reranker import Reranker
from services.search.semantic import Prices, SemanticSearch
from services.search.texts import Texts
from services.subscriptions import BookWatcher
from services.teams.audit import AuditLog
from services.teams.groups import Groups
from services.teams.invitations import Invitations
from services.teams.teams import Members, Teams


class Services:
    def __init__(
        self,
        db: Database,
        model: Model,
        limits: Limits,
        *,
        find_pandoc: FindPandoc,
        reranker: Reranker | None,
        chat: ChatClient | None,
        prices: Prices,
        index_on_commit: bool,
        open_sign_up: bool,
        synopsis_price: int | None = None,
        public_url: str | None = None,
        sends_mail: bool = False,
        provider: IdentityProvider | None = None,
        fetch_client_documents: bool = True,
    ) -> None:
        self.limits, self.public_url = limits, public_url
        self.users = Users(db)
        self.tokens = Tokens(db, limits)
        self.grants = Grants(db, self.tokens, fetch_client_documents)
        self.sessions = Sessions(db, open_sign_up)
        self.links = AccountLinks(db, sends_mail)
        self.single_sign_on = SingleSignOn(db, limits, provider, open_sign_up)
        self.account_closure = AccountClosure(db)
        self.groups = Groups(db, limits)
        self.budget = Budget(db)
        self.receipts = Receipts(db)
        self.teams = Teams(db, limits)
        self.members = Members(db, limits)
        self.invitations = Invitations(db, limits, sends_mail)
        self.audit_log = AuditLog(db, limits)
        self.ledger = Ledger(db, limits)
        self.usage = Usage(db, limits)
        self.library = Library(db, limits)
        self.book_administration = BookAdministration(db, limits)
        self.confidential = ConfidentialFiles(db, limits)
        self.files = Files(db, limits)
        self.file_pages = FilePages(db)
        self.paragraphs = Paragraphs(db, limits)
        self.commits = Commits(db, limits, index_on_commit)
        self.operations = FileOperations(self.commits)
        self.string_edits = StringEdits(self.commits)
        self.restorer = Restorer(self.commits)
        self.replacing = FindAndReplace(self.commits)
        self.knowledge = Knowledge(self.commits)
        self.purger = Purger(self.commits)
        self.drafts = Drafts(self.commits)
        self.nodes = Nodes(db)
        self.history = History(db, limits)
        self.citations = Citations(db)
        self.statistics = Statistics(db)
        self.exporter = Exporter(db, limits, find_pandoc)
        self.imports = Imports(self.commits, find_pandoc)
        self.notes = Notes(db, limits)
        self.threads = Threads(db, limits)
        self.scenes = Scenes(db, limits)
        self.synopses = Synopses(db, limits)
        self.auto_synopses = AutomaticSynopses(db, synopsis_price)
        self.indexes = Indexes(db)
        self.book_watcher = BookWatcher(db, self.indexes, limits)
        cache = Cache(limits.max_cache_bytes, limits.max_cache_disk_bytes)
        self.labels = FileLabels(db)
        self.names, texts = Names(db, limits), Texts(db, cache)
        self.mentions = Mentions(db, limits, cache, self.names, texts)
        self.literal = LiteralSearch(db, limits, texts, self.mentions)
        self.semantic = SemanticSearch(
            db, limits, self.indexes, IndexLoader(db, cache), self.mentions, model, reranker, prices
        )
        self.echoes = Echoes(self.semantic, self.citations)
        self.answers = Answers(db, self.semantic, self.library, self.labels, chat)
        self.gaps = Gaps(db, limits, self.answers)
        self.cache_invalidator = CacheInvalidator(db, cache, self.answers.forget)
