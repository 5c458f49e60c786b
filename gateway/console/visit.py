"""One request to the console: who asks, in which language, and the ways to answer."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from aiohttp import web
from multidict import MultiDict
from yarl import URL

from gateway.api.routes import Exchange
from gateway.console.language import Language
from gateway.console.sessions import Notice, Session, Sessions, Tone
from gateway.console.surveys import Surveys
from gateway.console.templating import templates
from gateway.console.wording import Wording
from gateway.inventory import Inventory
from gateway.service import Gateway
from gateway.status import Status
from policies.entry import Entry, say
from policies.lockouts import Lockout

HOME = "/console"
SESSION_COOKIE = "station_session"
YEAR = 365 * 24 * 3600
READS_ONLY = say("An auditor reads everything and changes nothing.")
LIMITED = say("Your token is limited to other robots or operations.")


@dataclass(slots=True)
class Visit:
    exchange: Exchange
    language: Language
    sessions: Sessions
    surveys: Surveys
    session: Session | None
    form: MultiDict[str] = field(default_factory=MultiDict)
    ledger_failed: bool = False
    """The ledger failed during this visit, which the gateway may not have noticed yet."""

    @property
    def gateway(self) -> Gateway:
        return self.exchange.gateway

    @property
    def inventory(self) -> Inventory:
        return self.gateway.inventory

    @property
    def request(self) -> web.Request:
        return self.exchange.request

    @property
    def home(self) -> str:
        """The console's path as the browser sees it."""
        return self.exchange.link(HOME)

    @property
    def asked(self) -> URL:
        """The page's path and query, without any path that a proxy has left in front."""
        url = self.request.rel_url
        if f"{url.raw_path}/".startswith(f"{self.home}/"):
            return URL(HOME + str(url).removeprefix(self.home), encoded=True)
        return url

    @property
    def operator(self) -> str:
        return self.exchange.caller.caller

    @property
    def words(self) -> Wording:
        return Wording(self.language, self.inventory)

    @property
    def is_refresh(self) -> bool:
        """Whether the page's script asks, and no person."""
        return self.request.method == "GET" and "X-Refresh" in self.request.headers

    @property
    def may_change(self) -> bool:
        """Whether it may act. An auditor may not, and is shown no button."""
        return self.session is not None and self.session.token.role.acts

    @property
    def why_read_only(self) -> str | None:
        return self.ledger_trouble if self.may_change else READS_ONLY

    @property
    def ledger_trouble(self) -> str | None:
        is_connected = self.gateway.links["ledger"].status == "connected"
        if is_connected and self.gateway.commands.ledger.is_open.is_set() and not self.ledger_failed:
            return None
        if is_connected and self.gateway.instance.is_standby:
            return say("This instance is standing by. To act on an entry, open the active one's console.")
        return say("The ledger is unavailable. Nothing can be settled, and only stops are sent.")

    @property
    def statuses(self) -> dict[str, Status]:
        """How each connection stands. A ledger that cannot be used is not called connected."""
        statuses = {name: link.status for name, link in self.gateway.links.items()}
        if statuses["ledger"] == "connected" and self.ledger_trouble and not self.gateway.instance.is_standby:
            statuses["ledger"] = "error"
        return statuses

    @property
    def lockouts(self) -> list[Lockout]:
        """Those in force, from memory, so that every page can show them. A standby does not know."""
        in_force = self.gateway.commands.ledger.state.lockouts.in_force
        return [] if self.gateway.instance.is_standby else [*in_force.values()]

    async def entry(self) -> Entry:
        """The entry that the path names."""
        return await self.gateway.commands.ledger.get(self.exchange.path_id)

    def is_vouched_for(self, expected: str, *, whole: bool = True) -> bool:
        """Whether the form came from one of the console's pages, and has that secret, at least as its first part."""
        given = self.form.get("csrf", "")
        given = given if whole else given.partition(".")[0]
        from_here = self.request.headers.get("Sec-Fetch-Site", "same-origin") in ("same-origin", "none")
        is_text = bool(given) and given.isascii() and expected.isascii()
        return from_here and is_text and secrets.compare_digest(given, expected)

    def error(self, status: int, sentence: str) -> web.Response:
        """The error page. After a failure of the gateway's, it keeps asking for the page that was wanted."""
        retries = status >= 500 and self.request.method == "GET"
        return self.page("error.html", status, sentence=sentence, retries=retries)

    def refuse_form(self) -> web.Response:
        return self.error(403, say("The form is out of date or came from another site, so nothing was done."))

    def tell(self, tone: Tone, text: str, link: str | None = None) -> None:
        assert self.session
        self.session.notices.append(Notice(tone, text, link))

    def keep_form(self) -> None:
        assert self.session
        self.session.draft = {name: self.form.getall(name) for name in self.form}

    def forget_note(self, name: str) -> None:
        assert self.session
        self.session.saved = name

    def set_cookie(self, response: web.StreamResponse, name: str, value: str, life: int) -> None:
        # Behind a proxy that ends TLS, the browser's Origin shows the scheme, or else `public_url`.
        origin = self.request.headers.get("Origin", "")
        public = f"{self.gateway.settings.public_url}/"
        secure = (
            self.request.secure
            or origin.startswith("https:")
            or public.startswith(f"https://{self.request.host}/")
        )
        response.set_cookie(
            name, value, max_age=life, path=self.home, httponly=True, samesite="Lax", secure=secure
        )

    def part(self, template: str, **values: object) -> str:
        """The HTML of a piece of a page. It sees none of the gateway's state, so a thread may make it."""
        return templates.get_template(template).render(values, say=self.language.say)

    def page(self, template: str, status: int = 200, /, **values: object) -> web.Response:
        """A whole page. Notices and a refused form are shown once, but not to a refresh or a HEAD."""
        session = self.session
        values |= {"notices": [], "draft": {}, "saved": None}
        if session and not self.is_refresh and self.request.method != "HEAD":
            values |= {"notices": session.notices, "draft": session.draft, "saved": session.saved}
            session.notices, session.draft, session.saved = [], {}, None
        is_read = self.request.method in ("GET", "HEAD")
        values.setdefault("here", URL(self.exchange.link(str(self.asked) if is_read else HOME), encoded=True))
        text = templates.get_template(template).render(
            values,
            visit=self,
            gateway=self.gateway,
            site=self.gateway.settings.site,
            home=self.home,
            language=self.language,
            say=self.language.say,
            words=self.words,
            now=self.gateway.clock.now(),
        )
        return web.Response(
            body=text.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8"
        )


Handler = Callable[[Visit], Awaitable[web.StreamResponse]]


def go_to(path: str | URL) -> web.Response:
    """A redirect. `path` is the gateway's own: `Console` puts a proxy's in front."""
    return web.Response(status=303, headers={"Location": str(path)})


def path_of(entry_id: str) -> str:
    return f"{HOME}/entries/{entry_id}"
