from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from models.teams import Role
from services.teams.audit import AuditFilter

pages = Pages()


@pages.get("/teams/{team}/audit")
async def audit_page(context: Context) -> Response:
    services, caller, team = context.services, context.caller, (await context.joined()).team
    context.require(Role.ADMIN)
    asked = context.query
    only = AuditFilter(asked["action"], asked["actor"], asked.day("from"), asked.day("to"))
    page = (await services.audit_log.pages(caller, [team.id], context.page, only))[team.id]
    members = [one.user_id for one in await context.whole_list(services.members.pages, team.id)]
    subjects = {event.subject for event in page.items.values() if event.subject}
    actors = {event.actor_id for event in page.items.values() if event.actor_id}
    users = await services.users.by_id(caller, {*members, *actors, *subjects})
    books, files = (
        await services.library.books(caller, subjects),
        await services.files.last_versions(caller, subjects),
    )
    books |= await services.library.books(caller, {version.book_id for version in files.values()})
    await context.load_titles(files)
    names = {
        **{token: user.email for token, user in users.items()},
        **{token: book.title for token, book in books.items()},
        **{
            token: " · ".join(
                filter(None, [books[file.book_id].title, context.titles.get(token), file.path])
            )
            for token, file in files.items()
            if file.book_id in books
        },
    }
    return context.render(
        "audit",
        page=page,
        names=names,
        members=[(one, names[one]) for one in members if one in names],
    )
