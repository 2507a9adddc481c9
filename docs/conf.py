import re

project = "irlkit"
copyright = "2027, the irlkit authors"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
myst_enable_extensions = ["deflist"]
myst_heading_anchors = 2


def escape_bars(app, what, name, obj, options, lines):
    """Docstrings use | in equations, where reStructuredText would read a substitution."""
    lines[:] = [re.sub(r"(``.*?``)|\|", lambda m: m[1] or r"\|", line) for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", escape_bars)
