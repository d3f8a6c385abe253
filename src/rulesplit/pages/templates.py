"""Filling the HTML templates. Every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

REPORT = "report.html"


def render(template: str, **values: Any) -> str:
    """Fill a template, which is named by its path in the package. Its macros see the values too."""
    environment = Environment(
        loader=PackageLoader("rulesplit", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)
