"""Renders Jinja templates so that every arm of every branch runs, whatever its condition.

Real values stay strict. `UNKNOWN` stands in for None, the item of an empty loop, and an entry that
a list or a mapping does not have.
"""

from jinja2 import BaseLoader, Undefined, nodes, pass_context
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.visitor import NodeTransformer

# These conditions say what shape a value has, so their arms run only where they are true.
GUARDS = ("is_table", "elements")


class Unknown(str):
    def absorb(self, *args, **kwargs):
        return self

    __call__ = __getitem__ = __neg__ = __add__ = __radd__ = __sub__ = __rsub__ = absorb
    __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = absorb
    __lt__ = __le__ = __gt__ = __ge__ = absorb

    def __index__(self):
        return 0


UNKNOWN = Unknown()


def has_unknown(args, kwargs):
    return any(value is UNKNOWN for value in (*args, *kwargs.values()))


def checked(value):
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return UNKNOWN if value is None else value


def attribute(owner, name, look_up):
    is_neighbour = isinstance(owner, LoopContext) and name in ("previtem", "nextitem")
    if owner is UNKNOWN or (is_neighbour and isinstance(look_up(owner, name), Undefined)):
        return UNKNOWN
    return look_up(owner, name)


def entry(owner, key):
    try:
        return owner[key]
    except LookupError:
        return UNKNOWN


def unpackable(value, width):
    return [UNKNOWN] * width if width and value is UNKNOWN else value


def skipping_unknown(function):
    def call(*args, **kwargs):
        return UNKNOWN if has_unknown(args, kwargs) else function(*args, **kwargs)

    call.__dict__ |= getattr(function, "__dict__", {})  # It says what else Jinja must pass.
    return call


class SkippingContext(Context):
    def call(self, function, /, *args, **kwargs):
        """Macros and translations can take an unknown value, and other functions cannot."""
        translators = [self[name] for name in ("_", "gettext", "ngettext")]
        takes_it = isinstance(function, Macro) or function in translators
        if has_unknown(args, kwargs) and not takes_it:
            return UNKNOWN
        return super().call(function, *args, **kwargs)


HELPERS = {
    "checked": checked,
    "entry": entry,
    "unpackable": unpackable,
    "never_empty": lambda items, width: list(items) or [unpackable(UNKNOWN, width)],
    "choose": lambda test, yes, no: yes if test else no,
    "both": lambda left, right: left and right,
    "either": lambda left, right: left or right,
}


def helper(name, value, *args):
    return nodes.Filter(value, name, list(args), [], None, None, lineno=value.lineno)


def width_of(target):
    return nodes.Const(len(target.items) if isinstance(target, nodes.Tuple) else 0)


class Flattener(NodeTransformer):
    """Puts the arms of each branch one after another, and checks each value where it is read."""

    def __init__(self, name):
        self.name, self.arms = name, set()

    def marked(self, node, kind, value):
        self.arms.add(arm := f"{self.name}:{node.lineno} {kind} #{len(self.arms)}")
        return helper("reach", value, nodes.Const(arm))

    def arm(self, node, kind, body, test=None):
        return [nodes.ExprStmt(self.marked(node, kind, test or nodes.Const(True))), *body]

    def visit_If(self, node):
        is_guard = getattr(node.test, "attr", getattr(node.test, "name", "")) in GUARDS
        self.generic_visit(node)  # This flattens each `elif` too.
        first = self.arm(node, "if", node.body, node.test)
        if is_guard:
            first = [nodes.If(node.test, first, [], [], lineno=node.lineno)]
        otherwise = self.arm(node, "else", node.else_) if node.else_ else []
        return [*first, *node.elif_, *otherwise]

    def visit_For(self, node):
        self.generic_visit(node)
        otherwise = self.arm(node, "else", node.else_) if node.else_ else []
        node.iter = helper("never_empty", node.iter, width_of(node.target))
        node.body, node.test, node.else_ = self.arm(node, "for", node.body, node.test), None, []
        return [node, *otherwise]

    def visit_Macro(self, node):
        self.generic_visit(node)
        node.body = self.arm(node, f"macro {node.name}", node.body)
        return node

    def visit_Assign(self, node):
        self.generic_visit(node)
        node.node = helper("unpackable", node.node, width_of(node.target))
        return node

    def visit_CondExpr(self, node):
        self.generic_visit(node)
        chosen = helper("choose", node.test, node.expr1, node.expr2 or nodes.Const(""))
        return self.marked(node, "inline if", chosen)

    def visit_And(self, node):
        if isinstance(node.left, nodes.Test) and node.left.name == "defined":
            return node
        self.generic_visit(node)
        return self.marked(node, "and", helper("both", node.left, node.right))

    def visit_Or(self, node):
        self.generic_visit(node)
        return self.marked(node, "or", helper("either", node.left, node.right))

    def visit_Filter(self, node):
        may_be_undefined = node.name in ("default", "defined")
        return node if may_be_undefined else self.generic_visit(node)

    visit_Test = visit_Filter

    def visit_Name(self, node):
        return helper("checked", node) if node.ctx == "load" else node

    def visit_Getattr(self, node):
        return helper("checked", self.generic_visit(node))

    def visit_Getitem(self, node):
        """A name in quotes is as strict as an attribute. Any other key depends on the data."""
        self.generic_visit(node)
        is_name = isinstance(node.arg, nodes.Const) and isinstance(node.arg.value, str)
        is_strict = is_name or isinstance(node.arg, nodes.Slice)
        return helper("checked", node if is_strict else helper("entry", node.node, node.arg))


class EveryBranch(BaseLoader):
    """It takes over the environment that it is given."""

    def __init__(self, environment):
        self.environment, self.sources = environment, environment.loader
        self.arms, self.reached = set(), set()
        look_up = environment.getattr
        environment.getattr = lambda owner, name: attribute(owner, name, look_up)
        environment.loader, environment.context_class = self, SkippingContext
        filters = {name: skipping_unknown(one) for name, one in environment.filters.items()}
        environment.filters = filters | HELPERS | {"reach": self.reach}

    @pass_context  # So that Jinja does not call it while it compiles.
    def reach(self, context, value, arm):
        self.reached.add(arm)
        return value

    def load(self, environment, name, globals=None):
        source, path, _ = self.sources.get_source(environment, name)
        flattener = Flattener(name)
        tree = flattener.visit(environment.parse(source, name, path))
        tree.body[:0] = flattener.arm(tree, "template", [])
        self.arms |= flattener.arms
        code = environment.compile(tree.set_environment(environment), name, path)
        return environment.template_class.from_code(environment, code, globals)

    def render(self, name, values):
        return self.environment.get_template(name).render(values)

    def unreached(self):
        """Lists the templates, macros and arms that have not run."""
        for name in self.sources.list_templates():
            self.environment.get_template(name)
        return sorted(self.arms - self.reached)
