from embedtrust import __version__

project = "embedtrust"
copyright = "2027, the embedtrust developers"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
myst_heading_anchors = 3
autodoc_default_options = {"exclude-members": "set_fit_request, set_score_request"}
