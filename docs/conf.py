"""Sphinx settings. Build with: sphinx-build -W docs build/manual"""

import tutelage

project, release = "tutelage", tutelage.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", "tutelage", False
myst_enable_extensions, myst_heading_anchors = ["html_image"], 3
default_role, autodoc_typehints, autodoc_member_order = "code", "none", "bysource"
napoleon_use_ivar = True
