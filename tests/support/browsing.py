"""A user of the console, without a browser: it reads pages and sends their forms."""

import httpx
from bs4 import BeautifulSoup


class Page:
    def __init__(self, visitor, response, in_outage=False):
        self.visitor, self.response = visitor, response
        self.status, self.url = response.status_code, str(response.url)
        assert self.status == 503 if in_outage else self.status < 500, response.text
        self.html = BeautifulSoup(response.text, "lxml")

    def text(self, selector="main"):
        return " | ".join(" ".join(one.get_text().split()) for one in self.html.select(selector))

    def follow(self, label):
        link = next(
            a for a in self.html.select("main a") if label in " ".join(a.get_text().split())
        )
        return self.visitor.get(self.response.url.join(link["href"]))

    def value(self, name):
        field = self.html.select_one(f"main [name={name}]:not([type=hidden])")
        return field.get("value", field.get_text().removeprefix("\n"))

    def press(self, label, files=None, in_outage=False, **typed):
        """Sends the form of the first button whose text starts so, as a browser would."""
        button = next(
            b
            for b in self.html.select("form button, button[form]")
            if b.get_text().startswith(label)
        )
        form = button.find_parent("form") or self.html.find(id=button["form"])
        action, values = button.get("formaction") or form["action"], {}
        for field in form.select("input[name]:not([type=file]), textarea[name], select"):
            if field.name == "select":
                values[field["name"]] = (field.select_one("[selected]") or field.option)["value"]
            elif field.get("type") not in ("checkbox", "radio") or field.has_attr("checked"):
                values[field["name"]] = field.get("value", field.get_text().removeprefix("\n"))
        values |= {button["name"]: ""} if button.has_attr("name") else {}
        values = {name: value for name, value in (values | typed).items() if value is not None}
        if form["method"] == "get":
            return self.visitor.get(action, params=values)
        uploads = [("files", file) for file in (files or {}).items()]
        response = self.visitor.http.post(action, data=values, files=uploads)
        return Page(self.visitor, response, in_outage)


class Visitor:
    def __init__(self, url, secret=None, **headers):
        cookies = {"pasaje_session": secret} if secret else {}
        self.http = httpx.Client(
            base_url=url,
            cookies=cookies,
            headers=headers,
            follow_redirects=True,
            trust_env=False,
            timeout=60,
        )

    def get(self, url, **options):
        return Page(self, self.http.get(url, **options))


def visitor_of(user, **headers):
    return Visitor(user.url, user.secret, **headers)


def press(tab, name):
    """In a real browser."""
    tab.get_by_role("button", name=name, exact=True).click()


def write(tab, text):
    """Replace all the text in the editor."""
    tab.locator(".cm-content").click()
    tab.keyboard.press("ControlOrMeta+a")
    tab.keyboard.insert_text(text)


def written(tab):
    tab.wait_for_selector(".cm-content")
    return tab.locator("form.editor").evaluate("form => new FormData(form).get('content')")
