"""All the services, as a door receives them."""

from models.database import Database
from services.accounts import Accounts
from services.books.commits import Commits
from services.books.files import Files
from services.books.library import Library
from services.credits import Credits
from services.indexing.model import Model
from services.indexing.status import Indexes
from services.invitations import Invitations
from services.limits import Limits
from services.search.literal import LiteralSearch
from services.search.semantic import SemanticSearch
from services.teams import Teams


class Services:
    def __init__(
        self,
        db: Database,
        model: Model,
        limits: Limits,
        *,
        search_price: int,
        index_on_commit: bool,
    ) -> None:
        self.accounts = Accounts(db)
        self.teams = Teams(db, limits)
        self.invitations = Invitations(db)
        self.credits = Credits(db, limits)
        self.library = Library(db, limits)
        self.files = Files(db, limits)
        self.commits = Commits(db, limits, index_on_commit)
        self.indexes = Indexes(db)
        self.literal = LiteralSearch(db, limits)
        self.semantic = SemanticSearch(db, limits, self.indexes, model, search_price)
