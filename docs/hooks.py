"""MkDocs hooks that bring the files outside docs/ into the site.

Pages link by their paths in the repository, so that they can be read there too.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel
from pygments.formatters import HtmlFormatter

ROOT = Path(__file__).parents[1]
#: From a file's path in the repository to its page.
PAGES = {"README.md": "index.md", "CHANGELOG.md": "CHANGELOG.md"}
#: Likewise, for the files that are shown as source.
LISTINGS = {
    path: f"{path}.md"
    for pattern in ("CITATION.cff", "LICENSE", "examples/*.py")
    for path in sorted(each.relative_to(ROOT).as_posix() for each in ROOT.glob(pattern))
}
LANGUAGES = {".py": "python", ".cff": "yaml"}
#: A block of code, which is left alone, or the relative path in a link.
LINK = re.compile(r"```.*?```|(?<=\]\()(?!\w+:)(?P<path>[^)#\s]+)", re.DOTALL)


def on_files(files, config):
    for source, page in PAGES.items():
        files.append(File.generated(config, page, content=(ROOT / source).read_text(encoding="utf-8")))
    for source, page in LISTINGS.items():
        path = ROOT / source
        language, text = LANGUAGES.get(path.suffix, "text"), path.read_text(encoding="utf-8")
        content = f"# {source}\n\n```{language}\n{text}```\n"
        files.append(File.generated(config, page, content=content, inclusion=InclusionLevel.NOT_IN_NAV))
    colours = HtmlFormatter().get_style_defs(".highlight")
    files.append(File.generated(config, "pygments.css", content=colours))
    return files


def on_page_markdown(markdown, page, config, files):
    """Point each link at the place that its target has in the site."""
    folder = "" if page.file.src_uri in PAGES.values() else "docs"

    def moved(match):
        if match["path"] is None:
            return match[0]
        target = posixpath.normpath(posixpath.join(folder, match["path"]))
        # Anything else is outside the site. It keeps its "../", and so fails the strict build.
        return (PAGES | LISTINGS).get(target, posixpath.relpath(target, "docs"))

    return LINK.sub(moved, markdown)
