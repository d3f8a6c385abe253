"""What the reports of both doors share: HTML templates and the layout of figures."""
