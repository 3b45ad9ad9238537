"""Lets DoWhy find plugins that are declared as entry points.

DoWhy resolves a method name by importing ``dowhy.causal_estimators.<name>_estimator`` and taking the
CapWords class from it. The finder here answers the imports that DoWhy's own folders cannot.

A ``.pth`` file loads this module whenever Python starts. So it stands outside the package, and
imports nothing until a plugin is asked for.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

GROUPS = ("dowhy.causal_estimators", "dowhy.causal_refuters", "dowhy.interpreters", "dowhy.do_samplers")


class EntryPointFinder:
    """Serves the module ``<group>.<name>`` from the entry point `name` in `group`."""

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        group, _, name = fullname.rpartition(".")
        if group not in GROUPS:
            return None
        from importlib.machinery import ModuleSpec
        from importlib.metadata import entry_points

        for entry in entry_points(group=group, name=name):
            return ModuleSpec(fullname, self, loader_state=entry)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        assert module.__spec__ is not None
        entry = module.__spec__.loader_state
        try:
            plugin = entry.load()
        except (ImportError, AttributeError, AssertionError) as error:
            # DoWhy reports these three as "not an existing causal estimator", which hides the cause.
            raise RuntimeError(f"The DoWhy plugin {entry.value} failed to load: {error}") from error
        setattr(module, "".join(word.capitalize() for word in entry.name.split("_")), plugin)


def install() -> None:
    """Add the finder, once, after Python's own: a module that DoWhy ships always wins."""
    if not any(isinstance(finder, EntryPointFinder) for finder in sys.meta_path):
        sys.meta_path.append(EntryPointFinder())
